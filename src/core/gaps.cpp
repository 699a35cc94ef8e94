#include "core/gaps.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"

namespace inquest {
namespace {

// A tick, a write and a push.
constexpr Seconds kSettlingTime = 5;

TimeRange clipped(TimeRange interval, TimeRange range) {
    return {std::max(interval.since, range.since), std::min(interval.until, range.until)};
}

// The parts of `range` that no interval touches.
std::vector<TimeRange> uncovered(std::vector<TimeRange> intervals, TimeRange range) {
    std::sort(intervals.begin(), intervals.end(), [](TimeRange a, TimeRange b) { return a.since < b.since; });
    intervals.push_back({range.until, range.until});
    std::vector<TimeRange> holes;
    Seconds reached = range.since;
    for (const auto interval : intervals) {
        if (const TimeRange hole = clipped({reached, interval.since}, range); hole.length() > 0) {
            holes.push_back(hole);
        }
        reached = std::max(reached, interval.until);
    }
    return holes;
}

using HostAndSource = std::pair<std::string, std::string>;

}  // namespace

std::vector<Gap> find_gaps(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range,
                           Seconds now) {
    range.until = std::min(range.until, now);
    std::map<HostAndSource, std::vector<const Coverage*>> by_host;
    for (const auto& interval : coverage) {
        if (glob_matches(source, interval.source)) {
            by_host[{interval.host, interval.source}].push_back(&interval);
        }
    }
    if (by_host.empty() && range.length() > 0) {
        return {{.source = std::string(source), .range = range, .reason = "nothing has been recorded"}};
    }

    std::vector<Gap> gaps;
    for (const auto& [who, intervals] : by_host) {
        std::vector<TimeRange> spoken_for;
        for (const auto* interval : intervals) {
            if (const auto part = clipped(interval->range, range); !interval->problem.empty() && part.length() > 0) {
                gaps.push_back({who.first, who.second, part, interval->problem});
            }
            spoken_for.push_back(interval->range);
        }
        const Coverage* latest =
            *std::max_element(intervals.begin(), intervals.end(),
                              [](const auto* a, const auto* b) { return a->range.until < b->range.until; });
        if (latest->range.until + latest->resolution + kSettlingTime > now) {
            spoken_for.push_back({latest->range.until, now});
        }
        for (const auto hole : uncovered(spoken_for, range)) {
            gaps.push_back({who.first, who.second, hole, "no data: the agent was not running or not heard from"});
        }
    }
    std::stable_sort(gaps.begin(), gaps.end(),
                     [](const Gap& a, const Gap& b) { return a.range.since < b.range.since; });
    return gaps;
}

std::vector<Coverage> coverage_around(std::vector<Coverage> all, TimeRange range) {
    const auto kind = [](const Coverage& c) { return std::tie(c.host, c.source, c.problem, c.resolution); };
    std::sort(all.begin(), all.end(), [&](const Coverage& a, const Coverage& b) {
        return kind(a) != kind(b) ? kind(a) < kind(b) : a.range.since < b.range.since;
    });
    std::map<HostAndSource, std::vector<Coverage>> by_host;
    for (auto& interval : all) {
        auto& joined = by_host[{interval.host, interval.source}];
        if (!joined.empty() && kind(joined.back()) == kind(interval) &&
            interval.range.since <= joined.back().range.until) {
            joined.back().range.until = std::max(joined.back().range.until, interval.range.until);
        } else {
            joined.push_back(std::move(interval));
        }
    }

    std::vector<Coverage> result;
    for (auto& [who, intervals] : by_host) {
        const Coverage* before = nullptr;
        const Coverage* after = nullptr;
        const auto first = result.size();
        for (const auto& interval : intervals) {
            if (interval.range.overlaps(range)) {
                result.push_back(interval);
            } else if (interval.range.until <= range.since) {
                before = before == nullptr || interval.range.until > before->range.until ? &interval : before;
            } else {
                after = after == nullptr || interval.range.since < after->range.since ? &interval : after;
            }
        }
        if (before != nullptr) {
            result.insert(result.begin() + first, *before);
        } else if (result.size() == first && after != nullptr) {
            result.push_back(*after);
        }
    }
    return result;
}

Seconds watched_seconds(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range) {
    std::vector<TimeRange> watched;
    for (const auto& interval : coverage) {
        if (interval.problem.empty() && glob_matches(source, interval.source)) {
            watched.push_back(interval.range);
        }
    }
    Seconds seconds = range.length();
    for (const auto hole : uncovered(watched, range)) {
        seconds -= hole.length();
    }
    return seconds;
}

}  // namespace inquest
