#include "io/rules/neighbours.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "alerting/rises.h"
#include "base/units.h"
#include "io/query/storage.h"

namespace inquest {
namespace {

struct ServerUse {
    std::map<std::string, Seconds> watched;  // By host.
    Rates ops;                               // By tenant and host.
    Rates bytes;
};

ServerUse use_of_server(const History& history, const Config& config, const std::string& server, TimeRange range,
                        const std::vector<Condition>& hosts) {
    auto scanned = select(history, {.dataset = &io::requests(),
                                    .range = range,
                                    .by = {"tenant", "host"},
                                    .where = hosts,
                                    .derived = {tenant_field(config)},
                                    .filters = {{"server", {server}}}});
    std::map<std::string, std::vector<Coverage>> coverage;
    for (const auto& interval : history.coverage(scanned.range)) {
        coverage[interval.host].push_back(interval);
    }
    ServerUse use;
    for (const auto& [host, intervals] : coverage) {
        use.watched[host] = watched_seconds(intervals, io::source(), scanned.range);
    }
    const Rows& rows = scanned.rows();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const NamePair who(rows.key(row, 0), rows.key(row, 1));
        if (const auto seconds = static_cast<double>(use.watched[who.second]); seconds > 0) {
            use.ops[who] = static_cast<double>(rows.value(row, io::ops)) / seconds;
            use.bytes[who] = static_cast<double>(rows.value(row, io::bytes)) / seconds;
        }
    }
    return use;
}

}  // namespace

void add_neighbours(Finding& finding, const History& history, const Config& config, const std::string& server,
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

}  // namespace inquest
