#include "links/ledger/timeline.h"

#include <algorithm>
#include <set>

namespace inquest::ledger {
namespace {

template <class Item, class RangeOf>
void keep_the_longest(std::vector<Item>& items, std::size_t count, RangeOf range_of) {
    std::stable_sort(items.begin(), items.end(),
                     [&](const Item& a, const Item& b) { return range_of(a).length() > range_of(b).length(); });
    items.resize(std::min(count, items.size()));
}

std::vector<Segment> switch_runs(TimeRange range, Seconds unit, const TimesByHost& pollers) {
    std::vector<Segment> offers;
    for (const auto& [host, times] : pollers) {
        for (const auto run : times.within(range)) {
            offers.push_back({{round_up(run.since, unit), round_down(run.until, unit)}, host});
        }
    }
    const auto range_of = [](const Segment& segment) { return segment.range; };
    keep_the_longest(offers, offers.size(), range_of);
    std::vector<Segment> runs;
    TimeSet taken;
    for (const auto& offer : offers) {
        for (const auto free : taken.holes(offer.range)) {
            runs.push_back({free, offer.poller});
            taken.add(free);
        }
    }
    keep_the_longest(runs, kMaxSwitchRuns, range_of);
    return runs;
}

}  // namespace

void TimeSet::add(TimeRange range) {
    if (range.length() <= 0) {
        return;
    }
    for (auto run = since_by_until_.lower_bound(range.since);
         run != since_by_until_.end() && run->second <= range.until; run = since_by_until_.erase(run)) {
        range = {std::min(range.since, run->second), std::max(range.until, run->first)};
    }
    since_by_until_[range.until] = range.since;
}

std::vector<TimeRange> TimeSet::within(TimeRange range) const {
    std::vector<TimeRange> runs;
    for (auto run = since_by_until_.upper_bound(range.since);
         range.length() > 0 && run != since_by_until_.end() && run->second < range.until; ++run) {
        runs.push_back({std::max(range.since, run->second), std::min(range.until, run->first)});
    }
    return runs;
}

std::vector<TimeRange> TimeSet::holes(TimeRange range) const {
    std::vector<TimeRange> found;
    for (const auto run : within(range)) {
        found.push_back({range.since, run.since});
        range.since = run.until;
    }
    found.push_back(range);
    std::erase_if(found, [](TimeRange hole) { return hole.length() <= 0; });
    return found;
}

Seconds TimeSet::seconds_in(TimeRange range) const {
    Seconds seconds = 0;
    for (const auto run : within(range)) {
        seconds += run.length();
    }
    return seconds;
}

std::vector<Segment> segments_of(TimeRange range, Seconds unit, Seconds settled, const TimesByHost& pollers,
                                 const TimesByHost& agents, const std::vector<Seconds>& more_cuts) {
    std::set<std::pair<Seconds, Seconds>> distinct_holes;
    for (const auto& [host, times] : agents) {
        for (const auto hole : times.holes(range)) {
            distinct_holes.emplace(std::max(range.since, round_down(hole.since, unit)),
                                   std::min(range.until, round_up(hole.until, unit)));
        }
    }
    std::vector<std::pair<Seconds, Seconds>> holes(distinct_holes.begin(), distinct_holes.end());
    keep_the_longest(holes, kMaxAgentHoles, [](const auto& hole) { return TimeRange{hole.first, hole.second}; });

    const auto runs = switch_runs({range.since, std::min(range.until, settled)}, unit, pollers);
    std::set<Seconds> cuts(more_cuts.begin(), more_cuts.end());
    cuts.insert(range.until);
    for (const auto& [since, until] : holes) {
        cuts.insert({since, until});
    }
    for (const auto& run : runs) {
        cuts.insert({run.range.since, run.range.until});
    }
    cuts.erase(range.since);

    std::vector<Segment> segments;
    for (Seconds since = range.since; const auto until : cuts) {
        const auto run =
            std::find_if(runs.begin(), runs.end(), [&](const Segment& each) { return each.range.contains(since); });
        segments.push_back({{since, until}, run == runs.end() ? "" : run->poller});
        since = until;
    }
    return segments;
}

}  // namespace inquest::ledger
