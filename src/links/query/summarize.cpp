#include "links/query/summarize.h"

#include <algorithm>

#include "base/log.h"
#include "base/parallel.h"
#include "core/scanning.h"
#include "core/shared_scans.h"
#include "links/query/raw_join.h"
#include "links/query/stored_ledger.h"

namespace inquest {
namespace {

// For a fleet whose rows do not fit into one scan.
constexpr std::size_t kCountlessRows = 3'000'000;

std::vector<Summary> summaries_for(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch, Seconds unit,
                                   std::size_t fleet_rows) {
    DataStamps stamps(input.history, watch, watch.range, unit);
    const auto& services = input.network.services;
    if (std::ranges::any_of(services, &ServiceConfig::has_telemetry)) {
        stamps.read_counters();
    }
    const Seconds span = std::max(unit, watch.unit);
    const auto settings = settings_stamp(link, input.network);
    std::vector<Summary> summaries;
    Joined sum;
    join_afresh(input, link, watch, segments_in(watch, {}), watch.range, [&](Joined slice, bool) {
        const Seconds until = slice.range.until;
        sum.add(std::move(slice));
        if (until % span == 0) {
            sum.range = {until - span, until};
            const Dependence dependence{!sum.service_uses.empty(), sum.has_relays};
            const LedgerHead head{.settings_stamp = settings,
                                  .data_stamp = stamps.of(sum.range, dependence),
                                  .dependence = dependence,
                                  .fleet_rows = fleet_rows};
            summaries.push_back(summary_of(link, unit, head, std::exchange(sum, {}), stored_detail(input.network)));
        }
    });
    return summaries;
}

}  // namespace

std::size_t fleet_rows_in(const History& history, TimeRange range) {
    try {
        return history.scan({&traffic::dataset(), range, ledger::usage_keys()}).rows().size();
    } catch (const TooLarge&) {
        return kCountlessRows;
    }
}

bool are_seconds_worth_storing(std::size_t fleet_rows, const Network& network) {
    return fleet_rows >= 50 + 20 * network.links.size();
}

std::size_t summarize(Store& store, const Network& network, std::span<const LinkConfig> links, TimeRange range,
                      Seconds unit, Seconds now) {
    const SharedScans shared(store, kMaxScanBytes);
    const LinkInput input{shared, network, now};
    // Without a step, a host whose clock is wrong is moved to the second.
    const Seconds step = unit == kHour ? 0 : unit;
    const auto first = watch_of(input, links.front(), range, step);
    if (first.range != range || first.unit > std::max(unit, kMinute)) {
        return 0;
    }
    unit = first.unit >= kMinute ? std::max(unit, kMinute) : unit;
    const Seconds count = range.length() / std::max(unit, first.unit);

    // All watches come first: a stamp must not know of rows that its join has not read.
    std::vector<std::pair<const LinkConfig*, LinkWatch>> due;
    for (const auto& link : links) {
        auto watch = watch_of(input, link, range, step);
        const auto stored = stored_intervals(input, link, watch, range, unit);
        if (std::ranges::count(stored, true, &StoredInterval::is_current) < count) {
            due.emplace_back(&link, std::move(watch));
        }
    }
    if (due.empty()) {
        return 0;
    }
    shared.scan({&partial_seconds::dataset(), range, {"host"}, {}, std::max(unit, first.unit)});
    const auto rows = shared.row_count({&traffic::dataset(), range, ledger::usage_keys(), {}, first.step});
    const std::size_t each = rows.value_or(kCountlessRows) / count;
    if (unit == 1 && !are_seconds_worth_storing(each, network)) {
        return each;
    }
    std::vector<std::vector<Summary>> by_link(due.size());
    for_each_in_parallel(due.size(), [&](std::size_t i) {
        try {
            by_link[i] = summaries_for(input, *due[i].first, due[i].second, unit, each);
        } catch (const TooLarge& error) {
            log_debug(error.what());  // Queries add up its shorter intervals.
        }
    });
    std::vector<Summary> all;
    for (auto& some : by_link) {
        std::ranges::move(some, std::back_inserter(all));
    }
    store.put_summaries(all);
    return each;
}

}  // namespace inquest
