#include "links/query/claim.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/select.h"

namespace inquest {
namespace {

using enum Claim::Kind;
using ledger::kFullLink;
using ledger::kNegligibleShare;

// From this use on, a link carries as much as it can, whatever is offered.
constexpr double kSaturated = 0.97;

// Bursts can lose a third of their packets on a link that has room on average.
constexpr double kLeastShareOnLinkWithRoom = 2. / 3;

// So much less than was sent to hosts without an agent is no sign of a wrong configuration.
constexpr double kUsualLoss = 0.1;

struct Person {
    std::string name;
    double bytes = 0;
    double sure_bytes = 0;
    double unconfirmed_bytes = 0;
    double estimated_bytes = 0;
};

struct Standing {
    std::map<std::string, double> least;  // By person.
    double open = 0;

    // Whether one stays ahead if every byte that is not surely somebody's is the nearest rival's.
    bool is_led_by(const std::string& first) const {
        double rival = 0;
        for (const auto& [name, bytes] : least) {
            rival = name == first ? rival : std::max(rival, bytes);
        }
        return least.at(first) > rival + open;
    }
};

class Judge {
public:
    Judge(const LinkReport& report, const LinkPeriod& period)
        : report_(report),
          period_(period),
          balance_(period.balance),
          unexplained_(static_cast<double>(balance_.unexplained_bytes().value_or(0))),
          edge_bytes_(static_cast<double>(balance_.uncertainty_bytes) - total(ledger::doubtful_bytes)),
          negligible_(kNegligibleShare * static_cast<double>(balance_.switch_bytes.value_or(0))),
          whole_(static_cast<double>(
              std::max(balance_.switch_bytes.value_or(0), balance_.attributed_bytes + balance_.framing_bytes))) {}

    Claim judge() const {
        if (whole_ == 0) {
            return {};
        }
        if (!balance_.is_routed()) {
            return nobody(unknown_route, describe_rivals());
        }
        const double unconfirmed = total(ledger::unconfirmed_bytes);
        const double usual_loss =
            std::min(unconfirmed, kUsualLoss * static_cast<double>(balance_.switch_bytes.value_or(0)));
        if (-unexplained_ >
            std::max(negligible_, static_cast<double>(balance_.uncertainty_bytes) - unconfirmed + usual_loss)) {
            return nobody(disagreement, describe_excess());
        }
        const auto people = people_by_size(period_.entries);
        const bool is_seen_whole = balance_.switch_bytes.has_value();
        if (leads_for_sure(people, share_that_crossed())) {
            const Person& first = people.front();
            if (report_.has_switch_gaps() && !also_leads_uncounted(people)) {
                return nobody(unproven,
                              "the switch counted only a part of this time, and in the rest agents saw enough to "
                              "change the order. `who --link` covers all of it.");
            }
            return {largest, first.name,
                    fmt::format("{} largest user is {}, with {}{}.", is_seen_whole ? "The" : "Of what agents saw, the",
                                first.name, first.estimated_bytes > first.bytes / 2 ? "an estimated " : "",
                                share(first.bytes))};
        }
        if (!is_seen_whole && leads_for_sure(people, 1)) {
            return {largest_sender, people.front().name,
                    fmt::format("Of what agents saw, {} sent the most, {}. No agent saw how much of that arrived.",
                                people.front().name, share(people.front().bytes))};
        }
        if (const auto others = regroup(period_.entries, {}, {{"user", std::string(kOthers)}}); !others.empty()) {
            const auto bytes = static_cast<double>(others.total(ledger::bytes));
            return {unproven, "",
                    fmt::format("Your rows have {} of the link's traffic, and those of others {}.",
                                share(total(ledger::bytes) - bytes), share(bytes))};
        }
        const auto obstacle = describe_obstacle(people);
        return obstacle.empty() ? Claim{unproven, "", "The largest users are too close to tell apart."}
                                : nobody(unproven, obstacle);
    }

private:
    static Claim nobody(Claim::Kind kind, const std::string& reason) {
        return {kind, "",
                fmt::format("No largest user can be named{}: {}",
                            kind == unproven ? ", because too much is unknown" : "", reason)};
    }

    double total(ledger::Value measure) const { return static_cast<double>(period_.entries.total(measure)); }
    std::string share(double bytes) const { return fmt::format("{:.0f}%", 100 * std::min(1., bytes / whole_)); }

    static std::vector<Person> people_by_size(const Rows& entries) {
        const auto rows = regroup(entries, {"user", "basis"}, {});
        std::map<std::string_view, Person> by_name;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (names_a_person(rows.key(row, 0), rows.key(row, 1))) {
                const auto value = [&](ledger::Value measure) { return static_cast<double>(rows.value(row, measure)); };
                Person& person = by_name[rows.key(row, 0)];
                person.name = rows.key(row, 0);
                person.bytes += value(ledger::bytes);
                person.sure_bytes += value(ledger::sure_bytes);
                person.unconfirmed_bytes += value(ledger::unconfirmed_bytes);
                person.estimated_bytes += value(ledger::estimated_bytes);
            }
        }
        std::vector<Person> people;
        std::ranges::transform(by_name, std::back_inserter(people), [](const auto& entry) { return entry.second; });
        std::ranges::stable_sort(people, std::greater{}, &Person::bytes);
        return people;
    }

    // The least share of the unconfirmed bytes that can have crossed.
    double share_that_crossed() const {
        const auto use = report_.highest_use(period_);
        // A loss would have to be made up exactly by hosts without agents.
        if (balance_.switch_bytes && std::abs(unexplained_) <= negligible_ + edge_bytes_ && use && *use < kSaturated) {
            return 1;
        }
        return report_.is_first_hop && use && *use < kFullLink ? kLeastShareOnLinkWithRoom : 0;
    }

    Standing standing_of(const std::vector<Person>& people, double share_that_crossed) const {
        Standing standing{.open = total(ledger::bytes) + edge_bytes_ +
                                  (balance_.switch_bytes ? std::max(0., unexplained_) : total(ledger::beyond_bytes))};
        for (const auto& person : people) {
            const double least = person.sure_bytes + share_that_crossed * person.unconfirmed_bytes;
            standing.least[person.name] = least;
            standing.open -= least;
        }
        // Without a switch's count, nobody else makes up for what the first has lost.
        standing.open -= balance_.switch_bytes ? 0 : (1 - share_that_crossed) * people.front().unconfirmed_bytes;
        return standing;
    }

    bool leads_for_sure(const std::vector<Person>& people, double share_that_crossed) const {
        return !people.empty() && standing_of(people, share_that_crossed).is_led_by(people.front().name);
    }

    // A flood may be the very reason why the switch stopped answering.
    bool also_leads_uncounted(const std::vector<Person>& people) const {
        const auto& first = people.front().name;
        auto standing = standing_of(people, share_that_crossed());
        standing.open += static_cast<double>(period_.uncounted.total(ledger::bytes));
        for (const auto& person : people_by_size(period_.uncounted)) {
            standing.least[person.name] += person.sure_bytes + (person.name == first ? 0 : person.unconfirmed_bytes);
            standing.open -= person.sure_bytes + person.unconfirmed_bytes;
        }
        return standing.is_led_by(first);
    }

    std::string describe_rivals() const {
        return fmt::format(
            "the same sites are also joined by {}, and agents cannot see which link a transfer took. Describe links "
            "that share the load as one link with `members`, or number links in series with `hop`.",
            join(std::vector(report_.rivals.begin(), report_.rivals.end()), " and "));
    }

    std::string describe_excess() const {
        const auto excess = format_bytes(-unexplained_);
        const bool may_be_lost = -unexplained_ <= total(ledger::unconfirmed_bytes) + negligible_ + edge_bytes_;
        if (may_be_lost && report_.highest_use(period_) >= kFullLink) {
            return fmt::format(
                "agents sent {} more than the link carried, and no agent saw whose was lost. Run agents on the "
                "receiving hosts.",
                excess);
        }
        return fmt::format(
            "agents saw {} more than the switch counted. {}heck the link's interface, direction, members, carries and "
            "framing_bytes.",
            excess, may_be_lost ? "Unless that was lost on its way to hosts without an agent, c" : "C");
    }

    // The largest of the entries that are nobody's, in bytes and in words.
    std::pair<double, std::string> describe_ownerless() const {
        const auto rows =
            regroup(period_.entries, {"user", "basis", "host", "program", "service", "unwatched_peer"}, {});
        std::map<std::string_view, std::pair<double, std::size_t>> by_basis;  // With its largest row.
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (!names_a_person(rows.key(row, 0), rows.key(row, 1))) {
                const auto basis =
                    rows.key(row, 0) == ledger::kUnwatched ? ledger::basis::kUnwatched : rows.key(row, 1);
                auto& [bytes, most] = by_basis.try_emplace(basis, 0, row).first->second;
                bytes += static_cast<double>(rows.value(row, ledger::bytes));
                const auto size = [&](std::size_t at) {
                    return std::pair(rows.value(at, ledger::bytes), rows.key(at, 2));
                };
                most = size(row) > size(most) ? row : most;
            }
        }
        if (by_basis.empty()) {
            return {};
        }
        const auto& [basis, found] =
            *std::ranges::max_element(by_basis, {}, [](const auto& each) { return each.second.first; });
        const auto [bytes, row] = found;
        const auto host = rows.key(row, 2);
        if (basis == ledger::basis::kUnwatched) {
            return {bytes,
                    fmt::format("{} was begun by hosts that no agent watched, the most by {}. {}", share(bytes), host,
                                report_.watch.agents.contains(host) ? "Check its agent." : "Run an agent there.")};
        }
        if (basis == ledger::basis::kServer) {
            const auto client = rows.key(row, 5);
            return {bytes,
                    fmt::format("{} was fetched by hosts without an agent, the most {}from {} on {}.", share(bytes),
                                client.empty() ? "" : fmt::format("by {} ", client), rows.key(row, 3), host)};
        }
        if (basis == ledger::basis::kService) {
            return {bytes, fmt::format("{} is what services moved beyond their own counters, the most by {} on {}.",
                                       share(bytes), rows.key(row, 4), host)};
        }
        return {bytes, fmt::format("{} has no owner, the most of it on {}. `--by peer,protocol` shows where it went.",
                                   share(bytes), host)};
    }

    // The largest of what is unknown. Empty if all of it is small.
    std::string describe_unexplained() const {
        const auto text = fmt::format("no agent saw {} of the traffic.", share(unexplained_));
        const auto pair = report_.unwatched ? report_.unwatched->surely_largest() : std::nullopt;
        if (!pair) {
            return text + " Look for hosts without an agent, or for sites missing from `carries`.";
        }
        const auto error = static_cast<double>(pair->error_bytes);
        return fmt::format("{} By the flow records, the largest part of that went from {} to {}: {} of the traffic{}.",
                           text, pair->source_label(), pair->destination_label(),
                           share(static_cast<double>(pair->bytes)),
                           error >= whole_ / 200 ? ", give or take " + share(error) : "");
    }

    std::string describe_obstacle(const std::vector<Person>& people) const {
        double unconfirmed = 0;
        double estimated = 0;
        for (const auto& person : people) {
            unconfirmed += (1 - share_that_crossed()) * person.unconfirmed_bytes;
            estimated += person.bytes - person.sure_bytes - person.unconfirmed_bytes;
        }
        const double beyond = std::min(total(ledger::beyond_bytes), balance_.switch_bytes ? unexplained_ : whole_);
        const std::vector<std::pair<double, std::string>> obstacles{
            {2 * kNegligibleShare * whole_, ""},
            describe_ownerless(),
            {unexplained_ - beyond, describe_unexplained()},
            {beyond, fmt::format("{} was lost on the way, either on this link or on a later one.",
                                 format_bytes(total(ledger::beyond_bytes)))},
            {unconfirmed,
             fmt::format("{} was sent to hosts without an agent, and may have been lost. Run agents on the "
                         "receiving hosts.",
                         share(total(ledger::unconfirmed_bytes)))},
            {estimated, fmt::format("the owner of {} is only an estimate.", share(estimated))},
            {edge_bytes_, "the switch's count is too coarse for so short a time. Ask about a longer one."}};
        return std::ranges::max_element(obstacles, {}, [](const auto& each) { return each.first; })->second;
    }

    const LinkReport& report_;
    const LinkPeriod& period_;
    const ledger::Balance& balance_;
    double unexplained_;
    double edge_bytes_;  // That the switch's cache and the hosts' clocks may have moved across the period's ends.
    double negligible_;
    double whole_;
};

}  // namespace

Claim claim_about(const LinkReport& report, const LinkPeriod& period) {
    return Judge(report, period).judge();
}

bool names_a_person(std::string_view user, std::string_view basis) {
    return !user.empty() && !user.starts_with('(') && basis != ledger::basis::kServer &&
           basis != ledger::basis::kService;
}

}  // namespace inquest
