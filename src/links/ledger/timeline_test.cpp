#include "links/ledger/timeline.h"

#include <set>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest::ledger {
namespace {

TimeRange some_range() {
    const auto since = *rc::gen::resize(100, rc::gen::inRange<Seconds>(0, 300));
    return {since, since + *rc::gen::inRange<Seconds>(1, 150)};
}

TimesByHost some_times() {
    TimesByHost times;
    for (int runs = *rc::gen::inRange(0, 10); runs > 0; --runs) {
        times[*rc::gen::element("a", "b", "c")].add(some_range());
    }
    return times;
}

RC_GTEST_PROP(TimeSet, AgreesWithASetOfSeconds, ()) {
    TimeSet times;
    std::set<Seconds> seconds;
    for (int runs = *rc::gen::inRange(0, 10); runs > 0; --runs) {
        const auto range = some_range();
        times.add(range);
        for (Seconds time = range.since; time < range.until; ++time) {
            seconds.insert(time);
        }
    }
    const auto range = some_range();
    const auto inside = std::distance(seconds.lower_bound(range.since), seconds.lower_bound(range.until));
    RC_ASSERT(times.seconds_in(range) == inside);
    Seconds outside = 0;
    for (const auto hole : times.holes(range)) {
        outside += hole.length();
        RC_ASSERT(seconds.lower_bound(hole.since) == seconds.lower_bound(hole.until));
    }
    RC_ASSERT(inside + outside == range.length());
}

RC_GTEST_PROP(Segments, TileTheRangeAndUseOnlyAPollerThatCountedAllOfOne, ()) {
    const Seconds unit = *rc::gen::element(1, 60);
    const auto asked = some_range();
    const TimeRange range{round_down(asked.since, unit), round_up(asked.until, unit)};
    const auto pollers = some_times();
    const auto settled = some_range().until;
    Seconds reached = range.since;
    for (const auto& segment : segments_of(range, unit, settled, pollers, some_times())) {
        RC_ASSERT(segment.range.since == reached && segment.range.length() > 0 && reached % unit == 0);
        if (!segment.poller.empty()) {
            RC_ASSERT(pollers.at(segment.poller).covers(segment.range) && segment.range.until <= settled);
        }
        reached = segment.range.until;
    }
    RC_ASSERT(reached == range.until);
}

TEST(Segments, FallBackOnASecondPollerAndEndWhereAnAgentDoes) {
    TimesByHost pollers;
    pollers["first"].add({0, 70});
    pollers["second"].add({50, 90});
    TimesByHost agents;
    agents["host"].add({0, 30});
    EXPECT_EQ(segments_of({0, 100}, 1, 100, pollers, agents),
              (std::vector<Segment>{{{0, 30}, "first"}, {{30, 70}, "first"}, {{70, 90}, "second"}, {{90, 100}, ""}}));
}

}  // namespace
}  // namespace inquest::ledger
