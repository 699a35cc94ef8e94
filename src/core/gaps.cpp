#include "core/gaps.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"

namespace inquest {
namespace {

// A tick, a write and a push.
constexpr Seconds kSettlingTime = 5;

TimeRange clipped(TimeRange stretch, TimeRange range) {
    return {std::max(stretch.since, range.since), std::min(stretch.until, range.until)};
}

// The parts of `range` that no stretch touches.
std::vector<TimeRange> uncovered(std::vector<TimeRange> stretches, TimeRange range) {
    std::sort(stretches.begin(), stretches.end(), [](TimeRange a, TimeRange b) { return a.since < b.since; });
    stretches.push_back({range.until, range.until});
    std::vector<TimeRange> holes;
    Seconds reached = range.since;
    for (const auto stretch : stretches) {
        if (const TimeRange hole = clipped({reached, stretch.since}, range); hole.length() > 0) {
            holes.push_back(hole);
        }
        reached = std::max(reached, stretch.until);
    }
    return holes;
}

using HostAndSource = std::pair<std::string, std::string>;

}  // namespace

std::vector<Gap> find_gaps(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range,
                           Seconds now) {
    range.until = std::min(range.until, now);
    std::map<HostAndSource, std::vector<const Coverage*>> by_host;
    for (const auto& stretch : coverage) {
        if (glob_matches(source, stretch.source)) {
            by_host[{stretch.host, stretch.source}].push_back(&stretch);
        }
    }
    if (by_host.empty() && range.length() > 0) {
        return {{.source = std::string(source), .range = range, .reason = "nothing has been recorded"}};
    }

    std::vector<Gap> gaps;
    for (const auto& [who, stretches] : by_host) {
        std::vector<TimeRange> spoken_for;
        for (const auto* stretch : stretches) {
            if (const auto part = clipped(stretch->range, range); !stretch->problem.empty() && part.length() > 0) {
                gaps.push_back({who.first, who.second, part, stretch->problem});
            }
            spoken_for.push_back(stretch->range);
        }
        const Coverage* latest =
            *std::max_element(stretches.begin(), stretches.end(),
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
    for (auto& stretch : all) {
        auto& joined = by_host[{stretch.host, stretch.source}];
        if (!joined.empty() && kind(joined.back()) == kind(stretch) &&
            stretch.range.since <= joined.back().range.until) {
            joined.back().range.until = std::max(joined.back().range.until, stretch.range.until);
        } else {
            joined.push_back(std::move(stretch));
        }
    }

    std::vector<Coverage> result;
    for (auto& [who, stretches] : by_host) {
        const Coverage* before = nullptr;
        const Coverage* after = nullptr;
        const auto first = result.size();
        for (const auto& stretch : stretches) {
            if (stretch.range.overlaps(range)) {
                result.push_back(stretch);
            } else if (stretch.range.until <= range.since) {
                before = before == nullptr || stretch.range.until > before->range.until ? &stretch : before;
            } else {
                after = after == nullptr || stretch.range.since < after->range.since ? &stretch : after;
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
    for (const auto& stretch : coverage) {
        if (stretch.problem.empty() && glob_matches(source, stretch.source)) {
            watched.push_back(stretch.range);
        }
    }
    Seconds seconds = range.length();
    for (const auto hole : uncovered(watched, range)) {
        seconds -= hole.length();
    }
    return seconds;
}

}  // namespace inquest
