#include "alerting/evidence.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/units.h"
#include "io/nfs/datasets.h"
#include "links/query/link_load.h"
#include "io/query/storage.h"

namespace inquest {
namespace {

constexpr std::size_t kMostNamed = 3;
constexpr std::size_t kMostListed = 5;

// A rise counts if it is this much of one's own earlier load, and this much of everybody's.
constexpr double kLeastOwnRise = 0.5;
constexpr double kLeastShareOfAll = 0.05;

using NamePair = std::pair<std::string, std::string>;
using Rates = std::map<NamePair, double>;

struct Rise {
    NamePair who;
    double before = 0;
    double during = 0;
    double share = 0;  // Of everybody's load.
};

// The cause may have begun a moment before its effect.
TimeRange just_before(TimeRange during) {
    constexpr Seconds kLead = 3;
    return {during.since - kMinute - kLead, during.since - kLead};
}

// The largest first.
std::vector<Rise> rises_between(Rates before, const Rates& during) {
    double all = 0;
    for (const auto& [who, rate] : during) {
        all += rate;
    }
    std::vector<Rise> rises;
    for (const auto& [who, rate] : during) {
        const double rise = rate - before[who];
        if (rise > kLeastOwnRise * before[who] && rise > kLeastShareOfAll * all) {
            rises.push_back({who, before[who], rate, rise / all});
        }
    }
    std::stable_sort(rises.begin(), rises.end(), [](const Rise& a, const Rise& b) { return a.share > b.share; });
    rises.resize(std::min(rises.size(), kMostListed));
    return rises;
}

std::string name_list(std::vector<std::string> names) {
    if (names.size() <= kMostNamed) {
        return join(names, ", ");
    }
    const auto more = names.size() - kMostNamed;
    const bool is_cut = names.size() >= Finding::kMaxNames;
    names.resize(kMostNamed);
    return fmt::format("{} and {}{} more", join(names, ", "), is_cut ? "at least " : "", more);
}

struct ServerUse {
    std::map<std::string, Seconds> watched;  // By host.
    Rates ops;                               // By tenant and host.
    Rates bytes;
};

ServerUse use_of_server(const History& history, const Config& config, const std::string& server, TimeRange range,
                        const std::vector<Condition>& hosts) {
    auto scanned = select(history, {.dataset = &nfs::dataset(),
                                    .range = range,
                                    .by = {"tenant", "host"},
                                    .where = hosts,
                                    .derived = {tenant_field(config)},
                                    .filters = {{"server", {server}}}});
    std::map<std::string, std::vector<Coverage>> coverage;
    for (const auto& stretch : history.coverage(scanned.range)) {
        coverage[stretch.host].push_back(stretch);
    }
    ServerUse use;
    for (const auto& [host, stretches] : coverage) {
        use.watched[host] = watched_seconds(stretches, nfs::kSource, scanned.range);
    }
    const Rows& rows = scanned.rows();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const NamePair who(rows.key(row, 0), rows.key(row, 1));
        if (const auto seconds = static_cast<double>(use.watched[who.second]); seconds > 0) {
            use.ops[who] = static_cast<double>(rows.value(row, nfs::ops)) / seconds;
            use.bytes[who] = static_cast<double>(rows.value(row, nfs::bytes)) / seconds;
        }
    }
    return use;
}

// Nothing if no second of the range is known.
std::optional<Rates> use_of_link(const History& history, const Config& config, const std::string& link, TimeRange range,
                                 Seconds now) {
    Rates rates;
    double seconds = 0;
    for (const auto& load : link_loads(history, config, link, range, range.length(), now)) {
        const auto weight = static_cast<double>(load.seconds);
        seconds += weight;
        for (const auto& [who, rate] : load.by_user_and_service) {
            rates[who] += rate * weight;
        }
        rates[{"(unexplained)", ""}] += load.unexplained.value_or(0) * weight;
    }
    for (auto& [who, rate] : rates) {
        rate = std::max(0.0, rate / seconds);
    }
    return seconds > 0 ? std::optional(rates) : std::nullopt;
}

// Appends to a list of the evidence, and a sentence that names the first few.
void add_list(Finding& finding, const char* name, const std::vector<Evidence>& entries, std::string_view opening,
              std::vector<std::string> phrases) {
    auto evidence = Evidence::parse(finding.evidence);
    if (!evidence[name].is_array()) {
        evidence[name] = Evidence::array();
    }
    std::copy(entries.begin(), entries.end(), std::back_inserter(evidence[name]));
    finding.evidence = evidence_text(evidence);
    if (!phrases.empty()) {
        add_sentence(finding, fmt::format("{}: {}.", opening, name_list(std::move(phrases))));
    }
}

}  // namespace

std::string evidence_text(const Evidence& evidence) {
    return evidence.dump(-1, ' ', false, Evidence::error_handler_t::replace);
}

Evidence rounded(double figure) {
    return std::isfinite(figure) ? Evidence(parse_number<double>(fmt::format("{:.4g}", figure)).value_or(figure))
                                 : Evidence();
}

void add_sentence(Finding& finding, std::string_view sentence) {
    auto evidence = Evidence::parse(finding.evidence);
    const auto text = evidence["text"].is_string() ? evidence["text"].get<std::string>() : "";
    if (text.find(sentence) == std::string::npos) {
        evidence["text"] = fmt::format("{} {}", text, sentence);
        finding.evidence = evidence_text(evidence);
    }
}

std::string subject_of(const Finding& finding) {
    const auto list = [&](std::initializer_list<const char*> fields) {
        std::vector<std::string> names;
        for (const char* field : fields) {
            if (const auto found = finding.about.find(field); found != finding.about.end()) {
                names.insert(names.end(), found->second.begin(), found->second.end());
            }
        }
        return name_list(std::move(names));
    };
    const auto who = list({"tenant", "service", "user"});
    const auto where = list({"server", "link"});
    if (const auto sla = finding.only("sla"); !sla.empty()) {
        return fmt::format("{}: {}", sla, who);
    }
    if (who.empty() && where.empty()) {
        return list({"host"});
    }
    return who.empty() || where.empty() ? who + where : fmt::format("{} on {}", who, where);
}

void name_neighbours(Finding& finding, const History& history, const Config& config, const std::string& server,
                     TimeRange during, const std::vector<Condition>& hosts) {
    auto before = use_of_server(history, config, server, just_before(during), hosts);
    auto after = use_of_server(history, config, server, during, hosts);
    // A host that nobody watched before may have been as busy then.
    for (Rates* rates : {&after.ops, &after.bytes}) {
        std::erase_if(*rates, [&](const auto& entry) { return before.watched[entry.first.second] == 0; });
    }
    auto rises = rises_between(before.ops, after.ops);
    for (const auto& rise : rises_between(before.bytes, after.bytes)) {
        if (std::ranges::count(rises, rise.who, &Rise::who) == 0) {
            rises.push_back(rise);
        }
    }
    std::stable_sort(rises.begin(), rises.end(), [](const Rise& a, const Rise& b) { return a.share > b.share; });

    std::vector<Evidence> entries;
    std::vector<std::string> phrases;
    for (const auto& rise : rises) {
        const auto& who = rise.who;
        entries.push_back({{"tenant", who.first},
                           {"host", who.second},
                           {"before_iops", rounded(before.ops[who])},
                           {"iops", rounded(after.ops[who])},
                           {"before_bits_per_second", rounded(8 * before.bytes[who])},
                           {"bits_per_second", rounded(8 * after.bytes[who])}});
        phrases.push_back(fmt::format(
            "{} on {} ({} to {} IOps, {} to {})", who.first, who.second, format_count(std::round(before.ops[who])),
            format_count(std::round(after.ops[who])), format_bits_per_second(std::round(8 * before.bytes[who])),
            format_bits_per_second(std::round(8 * after.bytes[who]))));
    }
    add_list(finding, "neighbours", entries, hosts.empty() ? "Load rose" : "Load rose elsewhere", std::move(phrases));
}

void name_growers(Finding& finding, const History& history, const Config& config, const std::string& link,
                  TimeRange during, Seconds now) {
    const auto before = use_of_link(history, config, link, just_before(during), now);
    const auto after = use_of_link(history, config, link, during, now);
    std::vector<Evidence> entries;
    std::vector<std::string> phrases;
    for (const auto& rise : before&& after ? rises_between(*before, *after) : std::vector<Rise>{}) {
        const auto& [user, service] = rise.who;
        entries.push_back({{"user", user},
                           {"service", service.empty() ? Evidence() : Evidence(service)},
                           {"before_bits_per_second", rounded(rise.before)},
                           {"bits_per_second", rounded(rise.during)}});
        phrases.push_back(fmt::format("{}{} ({} to {})", user, service.empty() ? "" : " through " + service,
                                      format_bits_per_second(std::round(rise.before)),
                                      format_bits_per_second(std::round(rise.during))));
    }
    add_list(finding, "grew", entries, "Grew on the link", std::move(phrases));
}

}  // namespace inquest
