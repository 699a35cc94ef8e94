#include "core/gaps.h"

#include <algorithm>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

using testing::ElementsAre;
using testing::Field;

TEST(Gaps, AreTheWholeRangeWhereNothingWasEverRecorded) {
    EXPECT_THAT(find_gaps({}, "traffic", {10, 500}, 100), ElementsAre(Field(&Gap::range, TimeRange{10, 100})));
}

TEST(Gaps, OfOneHostAreNotFilledByAnother) {
    const std::vector<Coverage> coverage{
        {"traffic", {0, 100}, "", "a"}, {"traffic", {0, 40}, "", "b"}, {"nfs", {0, 1}, "", "c"}};
    const auto gaps = find_gaps(coverage, "traffic", {10, 100}, 1000);
    ASSERT_THAT(gaps, ElementsAre(Field(&Gap::range, TimeRange{40, 100})));
    EXPECT_EQ(gaps[0].host, "b");
}

TEST(Gaps, SpareFramesThatMayStillBeOnTheirWay) {
    const auto gaps_at = [](Seconds now, Seconds resolution) {
        return find_gaps({{"traffic", {0, 60}, "", "a", resolution}}, "traffic", {0, now + 1}, now).size();
    };
    EXPECT_EQ(gaps_at(62, 1), 0U);
    EXPECT_EQ(gaps_at(70, 1), 1U);
    EXPECT_EQ(gaps_at(120, 60), 0U);
    EXPECT_EQ(gaps_at(130, 60), 1U);
}

RC_GTEST_PROP(Gaps, AreExactlyTheSecondsWithAProblemOrWithoutAWord, ()) {
    const auto any_range = [] {
        const auto since = *rc::gen::resize(100, rc::gen::inRange<Seconds>(0, 60));
        return TimeRange{since, since + *rc::gen::inRange<Seconds>(1, 30)};
    };
    std::vector<Coverage> all(*rc::gen::inRange(1, 8));
    for (auto& interval : all) {
        interval = {"traffic", any_range(), *rc::gen::element<std::string>("", "", "broken"), "a"};
    }
    const auto range = any_range();
    const auto around = coverage_around(all, range);
    const auto gaps = find_gaps(around, "traffic", range, 1000);
    Seconds watched = 0;
    for (Seconds second = range.since; second < range.until; ++second) {
        const auto said = [&](std::string_view problem) {
            return std::ranges::any_of(all, [&](auto& c) { return c.range.contains(second) && c.problem == problem; });
        };
        const bool in_gap = std::ranges::any_of(gaps, [&](const Gap& gap) { return gap.range.contains(second); });
        RC_ASSERT(in_gap == (said("broken") || !said("")));
        watched += said("") ? 1 : 0;
    }
    RC_ASSERT(watched_seconds(around, "traffic", range) == watched);
}

}  // namespace
}  // namespace inquest
