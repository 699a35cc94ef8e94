#include "core/histogram.h"

#include <algorithm>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

TEST(Histogram, HasBucketsThatTouchAndNeverMove) {
    for (unsigned index = 1; index < LATENCY_BUCKETS; ++index) {
        EXPECT_EQ(latency_bucket(Histogram::lower_ns(index)), index);
        EXPECT_EQ(latency_bucket(Histogram::lower_ns(index) - 1), index - 1);
    }
    EXPECT_EQ(latency_bucket(1'000'000), 143U);
    EXPECT_EQ(latency_bucket(UINT64_MAX), 327U);
}

TEST(Histogram, KnowsNoQuantileOfNothing) {
    EXPECT_EQ(Histogram{}.quantile_ns(0.5), std::nullopt);
}

RC_GTEST_PROP(Histogram, GivesQuantilesWithinASixteenthHoweverItWasMerged, (std::vector<std::uint32_t> samples)) {
    RC_PRE(!samples.empty());
    std::array<Histogram, 2> halves;
    for (std::size_t i = 0; i < samples.size(); ++i) {
        halves[i % 2].record(samples[i]);
    }
    halves[0].merge(halves[1]);
    std::ranges::sort(samples);
    for (const std::size_t percent : {1, 50, 99, 100}) {
        const double exact = samples[(samples.size() * percent + 99) / 100 - 1];
        RC_ASSERT(std::abs(*halves[0].quantile_ns(percent / 100.0) - exact) <= exact / 16);
    }
}

}  // namespace
}  // namespace inquest
