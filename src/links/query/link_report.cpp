#include "links/query/link_report.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "links/ledger/losses.h"
#include "links/ledger/routes.h"
#include "links/query/concealment.h"
#include "links/query/feeds.h"
#include "links/query/raw_join.h"
#include "links/query/service_caveats.h"
#include "links/query/standstills.h"
#include "links/query/stored_ledger.h"
#include "teams/owner_fields.h"

namespace inquest {
namespace {

// Each step takes some 10 kB, even an empty one.
constexpr Seconds kMaxLinkSteps = 25'000;

// The bytes that wrong clocks and late ticks may have moved across a slice's edge.
std::uint64_t clock_doubt_bytes(const Joined& slice) {
    const double seconds = static_cast<double>(slice.clock_doubt_us) / 1e6 + ledger::kTickDelaySeconds;
    const double share = std::min(1.0, seconds / static_cast<double>(slice.range.length()));
    return std::llround(static_cast<double>(slice.entries.total(ledger::bytes)) * share);
}

void widen(TimeRange& range, TimeRange more) {
    range =
        range.length() == 0 ? more : TimeRange{std::min(range.since, more.since), std::max(range.until, more.until)};
}

void add_members(std::vector<MemberCount>& sum, const std::vector<MemberCount>& more) {
    sum.resize(std::max(sum.size(), more.size()));
    for (std::size_t i = 0; i < more.size(); ++i) {
        sum[i].bytes += more[i].bytes;
        sum[i].discards += more[i].discards;
        sum[i].peak_bytes = std::max(sum[i].peak_bytes, more[i].peak_bytes);
    }
}

std::uint64_t discards_of(const std::vector<MemberCount>& members) {
    return std::transform_reduce(members.begin(), members.end(), std::uint64_t{0}, std::plus{},
                                 [](const MemberCount& member) { return member.discards; });
}

// The owner is left out of a way, since bytes that arrive after their sender has paused have none.
void cancel_slips_in(std::span<Joined> slices, bool is_reduced, const Detail& detail) {
    std::vector<Rows*> entries;
    std::ranges::transform(slices, std::back_inserter(entries), [](Joined& slice) { return &slice.entries; });
    if (!is_reduced) {
        ledger::cancel_slips(entries, {"host", "peer", "protocol", "port"});
        return;
    }
    ledger::cancel_slips(entries, {"host", "user", "program", "job"});
    ledger::cancel_slips(entries, {detail.keys.contains("host") ? "host" : "class"});
}

bool has_repeats(const LinkReport& report) {
    const auto total = report.total();
    return static_cast<double>(total.entries.total(ledger::repeated_bytes)) >
           ledger::kNegligibleShare * static_cast<double>(total.balance.attributed_bytes);
}

ledger::HopEvidence evidence_in(const LinkReport& report, TimeRange range, const SwitchCounts& counts) {
    ledger::HopEvidence evidence{.is_first = report.is_first_hop};
    if (report.capacities.link) {
        evidence.capacity_bytes = *report.capacities.link / 8 * static_cast<double>(range.length());
    }
    if (const auto count = counts.find(range.since); count != counts.end()) {
        evidence.switch_bytes = count->second.bytes();
        evidence.edge_bytes = count->second.first_edge_bytes + count->second.last_edge_bytes;
        evidence.discards = discards_of(count->second.members);
    }
    return evidence;
}

void add_periods(LinkReport& report, const LinkConfig& link, std::span<Joined> slices, const SwitchCounts& counts,
                 LinkSeconds seconds) {
    const LinkWatch& watch = report.watch;
    // Where one end has reported and the other not yet, that one would pass for unwatched.
    const bool waits_for_agents =
        seconds == LinkSeconds::counted && watch.step == 0 && watch.settled > watch.range.since;
    const auto start_of = [&](std::size_t i) {
        return watch.step == 0 ? watch.range.since : round_down(slices[i].range.since, watch.step);
    };
    const auto is_counted = [&](std::size_t i) { return i < slices.size() && counts.contains(slices[i].range.since); };
    const auto counted_in = [&](std::size_t i, Seconds start) { return is_counted(i) && start_of(i) == start; };
    std::set<Seconds> with_counts;
    for (std::size_t i = 0; i < slices.size(); ++i) {
        if (counted_in(i, start_of(i))) {
            with_counts.insert(start_of(i));
        }
    }

    for (std::size_t i = 0; i < slices.size(); ++i) {
        const auto start = start_of(i);
        const auto range = slices[i].range;
        auto& period = report.periods[start];
        ledger::Balance balance{.seconds = watch.any_agent.seconds_in(range)};
        if (counted_in(i, start)) {
            const auto& count = counts.at(range.since);
            const auto doubt = clock_doubt_bytes(slices[i]);
            balance = {.seconds = range.length(), .switch_bytes = count.bytes()};
            add_members(period.members, count.members);
            const auto add_edge = [&](std::size_t neighbour, std::uint64_t bytes) {
                if (!counted_in(neighbour, start)) {
                    balance.uncertainty_bytes += bytes;
                    period.inner_edge_bytes += is_counted(neighbour) ? bytes : 0;
                }
            };
            add_edge(i > 0 ? i - 1 : slices.size(), count.first_edge_bytes + doubt);
            add_edge(i + 1, count.last_edge_bytes + doubt);
        } else if (with_counts.contains(start) || (waits_for_agents && range.since >= watch.settled)) {
            period.uncounted.merge(slices[i].entries);
            continue;
        }
        balance.add(slices[i].entries, link);
        period.balance.add(balance);
        if (period.entries.empty()) {
            std::swap(period.entries, slices[i].entries);
        } else {
            period.entries.merge(slices[i].entries);
        }
        period.reverse_bytes += slices[i].reverse_bytes;
        widen(period.range, range);
        if (watch.step == 0) {
            for (const auto& [host, times] : watch.agents) {
                period.watched_seconds[host] += times.seconds_in(range);
            }
        }
    }
}

LinkReport draw_up(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step, LinkSeconds seconds,
                   bool reads_switch) {
    LinkReport report{.watch = watch_of(input, link, range, step)};
    const LinkWatch& watch = report.watch;
    if (watch.step > 0 && watch.range.length() / watch.step > kMaxLinkSteps) {
        throw bad_input(fmt::format("a link's series may have at most {} steps", kMaxLinkSteps),
                        "raise --every or shorten the range");
    }
    const bool with_switch = seconds == LinkSeconds::counted;
    const auto standstills = reads_switch ? find_standstills(input, link, watch) : Standstills{};
    report.segments = segments_in(watch, standstills.pollers);
    auto [slices, has_stored, awaited_seconds] = joined_slices(input, link, watch, report.segments);
    report.has_stored = has_stored;
    if (awaited_seconds > 0) {
        report.notes.push_back(
            fmt::format("the hub is still joining {} of {} anew, as after late data or a change of the configuration: "
                        "until then, answers are exact but slower",
                        format_seconds(awaited_seconds), link.name));
    }
    ledger::Names silent_senders;
    for (const auto& slice : slices) {
        report.is_reduced |= slice.is_reduced;
        report.most_rows = std::max(report.most_rows, slice.most_rows);
        silent_senders.insert(slice.silent_senders.begin(), slice.silent_senders.end());
    }
    SwitchCounts counts;
    for (const auto& segment : report.segments) {
        if (!segment.poller.empty()) {
            read_switches(counts, input.history, link, segment, watch.step);
        }
    }
    report.capacities = capacities_of(link, counts);

    for (const auto& pair : link.carries) {
        const auto route = ledger::route_of(pair, link, input.network);
        report.rivals.insert(route.rivals.begin(), route.rivals.end());
        report.is_first_hop = report.is_first_hop && route.is_first;
    }
    report.subscribers = add_feeds(slices, input, link, watch);
    cancel_slips_in(slices, report.is_reduced, input.detail);
    for (auto& slice : slices) {
        const auto evidence = evidence_in(report, slice.range, counts);
        const auto by_agents = slice.entries.total(ledger::bytes);
        ledger::settle_repeats(slice.entries, link, evidence);
        ledger::add_later_losses(slice.entries, link, evidence);
        ledger::place_losses(slice.entries, link, evidence);
        report.rests_on_switch |= evidence.switch_bytes && slice.entries.total(ledger::bytes) != by_agents;
    }
    if (with_switch) {
        report.gaps = switch_gaps(watch, link, input.network, input.now);
        report.gaps.insert(report.gaps.end(), standstills.gaps.begin(), standstills.gaps.end());
    }
    const auto silences = agent_gaps(watch, input.now);
    report.gaps.insert(report.gaps.end(), silences.begin(), silences.end());
    std::ranges::copy(lapsed_host_gaps(watch, silent_senders), std::back_inserter(report.gaps));
    add_service_caveats(report, input, slices);
    add_periods(report, link, slices, with_switch ? counts : SwitchCounts{}, seconds);
    if (with_switch && watch.step == 0 && has_flow_records(input.network, watch)) {
        const auto total = report.total();
        report.unwatched = unwatched_pairs(input, link, watch, report.segments, total.balance, total.entries);
    }
    return report;
}

}  // namespace

std::uint64_t LinkPeriod::discards() const {
    return discards_of(members);
}

LinkPeriod LinkReport::total() const {
    const bool any_counted = std::any_of(periods.begin(), periods.end(),
                                         [](const auto& each) { return each.second.balance.switch_bytes.has_value(); });
    LinkPeriod sum;
    for (const auto& [start, period] : periods) {
        sum.uncounted.merge(period.uncounted);
        if (any_counted && !period.balance.switch_bytes) {
            sum.uncounted.merge(period.entries);
        } else {
            widen(sum.range, period.range);
            sum.entries.merge(period.entries);
            sum.balance.add(period.balance);
            add_members(sum.members, period.members);
            sum.reverse_bytes += period.reverse_bytes;
            sum.watched_seconds = period.watched_seconds;
            sum.balance.uncertainty_bytes -= period.inner_edge_bytes;
        }
    }
    return sum;
}

std::optional<double> LinkReport::use_of_member(const LinkPeriod& period, std::size_t member) const {
    if (period.members.empty()) {
        return std::nullopt;
    }
    return ledger::Balance{period.balance.seconds, period.members[member].bytes}.use_of(capacities.members[member]);
}

std::optional<std::size_t> LinkReport::fullest_member(const LinkPeriod& period) const {
    std::optional<std::size_t> fullest;
    for (std::size_t i = 0; period.members.size() > 1 && i < period.members.size(); ++i) {
        if (use_of_member(period, i) > (fullest ? use_of_member(period, *fullest) : std::nullopt)) {
            fullest = i;
        }
    }
    return fullest;
}

std::optional<std::size_t> LinkReport::full_member(const LinkPeriod& period) const {
    const auto member = fullest_member(period);
    return member && use_of_member(period, *member) >= ledger::kFullLink ? member : std::nullopt;
}

bool LinkReport::has_switch_gaps() const {
    return std::ranges::any_of(gaps, [](const Gap& gap) { return gap.source.starts_with("switch:"); });
}

std::optional<double> LinkReport::highest_use(const LinkPeriod& period) const {
    const auto member = fullest_member(period);
    return std::max(period.balance.use_of(capacities.link), member ? use_of_member(period, *member) : std::nullopt);
}

const LinkConfig& link_named(const Network& network, const std::string& name) {
    std::vector<std::string> names;
    for (const auto& link : network.links) {
        if (link.name == name) {
            return link;
        }
        names.push_back(link.name);
    }
    throw bad_input(fmt::format("there is no link '{}'", name),
                    names.empty() ? "describe it in a [[link]] section of the configuration" : suggest(name, names));
}

LinkReport report_on(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step,
                     LinkSeconds seconds) {
    auto detail = input.detail;
    if (input.limit != nullptr) {
        detail.keys.merge(Detail::of_owners().keys);
    }
    auto report = draw_up(input.with(detail), link, range, step, seconds, seconds == LinkSeconds::counted);
    // Only the switch can tell whether two agents saw the same bytes.
    if (seconds == LinkSeconds::all && !link.members.empty() && has_repeats(report)) {
        report = draw_up(input.with(detail), link, range, step, seconds, true);
    }
    if (input.config != nullptr) {
        report.fields = owner_fields(input.history, *input.config, report.watch.range, ledger::entries().keys);
        if (input.limit != nullptr) {
            conceal(report, *input.limit, *input.config);
        }
    }
    return report;
}

}  // namespace inquest
