#include "links/query/link_watch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/agents.h"
#include "links/model/datasets.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

double in_seconds(std::int64_t ns) {
    return static_cast<double>(ns) / kNsPerSecond;
}

std::map<std::string, HostClock, std::less<>> clocks_of(const History& history, TimeRange range, Seconds grain) {
    const auto largest = clocks::largest_skews(history, range);
    auto skews = clocks::largest_skews(history, {range.until - 1, range.until});
    skews.insert(largest.begin(), largest.end());
    // A clock that is hours off has filed its own measurements outside the range.
    for (const auto& report : AgentReport::all_in(history)) {
        if (report.status.skew && std::abs(report.status.skew->ahead_ns) > kMinute * kNsPerSecond) {
            const Seconds ahead = report.status.skew->ahead_ns / kNsPerSecond;
            const auto there = clocks::largest_skews(history, {range.until - 1 + ahead, range.until + ahead});
            if (const auto found = there.find(report.host);
                found != there.end() && std::abs(found->second.ahead_ns / kNsPerSecond - ahead) < kMinute) {
                skews.insert(*found);
            }
        }
    }

    std::map<std::string, HostClock, std::less<>> result;
    for (const auto& [host, skew] : skews) {
        const auto widest = largest.contains(host) ? largest.at(host) : skew;
        const double ahead = in_seconds(skew.ahead_ns);
        const bool proven = std::abs(skew.ahead_ns) > skew.error_ns;
        result[host] = {ahead, in_seconds(skew.error_ns + std::abs(widest.ahead_ns - skew.ahead_ns)),
                        proven ? std::llround(ahead / static_cast<double>(grain)) * grain : 0};
    }
    return result;
}

std::vector<Coverage> coverage_in_hub_time(const History& history, const LinkWatch& watch) {
    const auto shift_of = [&](const std::string& host) {
        const auto clock = watch.clocks.find(host);
        return clock == watch.clocks.end() ? 0 : clock->second.shift;
    };
    TimeRange wide = watch.range;
    for (const auto& [host, clock] : watch.clocks) {
        wide = {std::min(wide.since, watch.range.since + clock.shift),
                std::max(wide.until, watch.range.until + clock.shift)};
    }
    auto coverage = history.coverage(wide);
    for (auto& interval : coverage) {
        const Seconds shift = shift_of(interval.host);
        interval.range = {interval.range.since - shift, interval.range.until - shift};
    }
    return coverage;
}

// A host's addresses in the range or, if it was silent, when it last spoke: its gap matters only to its site's links.
Rows addresses_of_hosts(const History& history, const LinkWatch& watch) {
    const auto scan = [&](TimeRange range, std::vector<Filter> where) {
        return history.scan({&addresses::dataset(), range, {"host", "address", "site"}, std::move(where)}).rows();
    };
    auto rows = scan(watch.range, {});
    ledger::Names found;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        found.emplace(rows.key(row, 0));
    }
    Filter others{std::string(kHostKey)};
    TimeRange around = watch.range;
    for (const auto& interval : watch.coverage) {
        if (interval.source == traffic::kSource && found.insert(interval.host).second) {
            const auto clock = watch.clocks.find(interval.host);
            const Seconds shift = clock == watch.clocks.end() ? 0 : clock->second.shift;
            const Seconds nearest = std::clamp(watch.range.since, interval.range.since, interval.range.until) + shift;
            others.values.push_back(interval.host);
            around = {std::min(around.since, nearest - kMinute), std::max(around.until, nearest + kMinute)};
        }
    }
    if (!others.values.empty()) {
        rows.merge(scan(around, {others}));
    }
    return rows;
}

void sort_out_coverage(LinkWatch& watch, Seconds now) {
    const auto on_link = watch.places.hosts_in(watch.sites);
    std::map<std::string, Coverage> latest;
    for (const auto& interval : watch.coverage) {
        const TimeRange vouched = interval.problem.empty() ? interval.range : TimeRange{};
        if (interval.source == traffic::kSource &&
            (on_link.contains(interval.host) || !watch.places.knows(interval.host))) {
            watch.agents[interval.host].add(vouched);
            watch.any_agent.add(vouched);
            if (auto& last = latest[interval.host]; interval.range.until > last.range.until) {
                last = interval;
            }
        }
    }
    watch.settled = watch.range.until;
    for (const auto& [host, last] : latest) {
        if (find_gaps({last}, traffic::kSource, {last.range.until, now}, now).empty()) {
            watch.settled = std::min(watch.settled, last.range.until);
        }
    }
}

}  // namespace

LinkWatch watch_of(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step) {
    const History& history = input.history;
    LinkWatch watch{.places = {input.network.sites, Rows(addresses::dataset())}};
    for (const auto& pair : link.carries) {
        watch.sites.insert({pair.from, pair.to});
    }

    // The store says how fine its history is by how it widens a scan.
    const auto unit_at = [&](Seconds time) {
        return history.scan({.dataset = &addresses::dataset(), .range = {time, time + 1}, .step = 1}).step;
    };
    Seconds resolution = 1;
    for (const auto& interval : history.coverage(range)) {
        resolution = interval.range.overlaps(range) ? std::lcm(resolution, interval.resolution) : resolution;
    }
    watch.unit = std::max(resolution, unit_at(range.since));
    watch.range = {round_down(range.since, watch.unit),
                   round_up(range.until, std::max(resolution, unit_at(range.until - 1)))};
    watch.step = round_up(step, watch.unit);

    // Moving a host within a long step would mean reading all its seconds.
    watch.clocks = clocks_of(history, watch.range, watch.step > kMinute ? watch.step : watch.unit);
    watch.coverage = coverage_in_hub_time(history, watch);
    watch.places = {input.network.sites, addresses_of_hosts(history, watch)};
    sort_out_coverage(watch, input.now);
    return watch;
}

std::vector<Gap> agent_gaps(const LinkWatch& watch, Seconds now) {
    std::vector<Coverage> relevant;
    std::copy_if(watch.coverage.begin(), watch.coverage.end(), std::back_inserter(relevant),
                 [&](const Coverage& interval) { return watch.agents.contains(interval.host); });
    return find_gaps(relevant, traffic::kSource, watch.range, now);
}

}  // namespace inquest
