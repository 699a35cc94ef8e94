#include "daemon/push/skew_meter.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

void exchange(SkewMeter& meter, std::int64_t ahead_ns, std::int64_t there_ns, std::int64_t back_ns) {
    constexpr std::int64_t kHubNs = 1'798'189'200 * kNsPerSecond;
    meter.add(kHubNs - there_ns + ahead_ns, {kHubNs, kHubNs + 500}, kHubNs + 500 + back_ns + ahead_ns);
}

RC_GTEST_PROP(SkewMeter, HoldsTheTruthWithinItsErrorHoweverLopsidedTheWay,
              (std::int32_t ahead_ns, const std::vector<std::pair<std::uint32_t, std::uint16_t>>& delays)) {
    SkewMeter meter;
    for (const auto& [there_ns, back_ns] : delays) {
        exchange(meter, ahead_ns, there_ns, back_ns);
        RC_ASSERT(std::abs(meter.skew()->ahead_ns - ahead_ns) <= meter.skew()->error_ns);
    }
}

TEST(SkewMeter, IsNotSpoiltByOneSlowExchange) {
    SkewMeter meter;
    exchange(meter, -7000, 10, 10);
    exchange(meter, -7000, kNsPerSecond, 10);
    EXPECT_EQ(meter.skew(), (ClockSkew{-7000, 10}));
}

TEST(SkewMeter, ForgetsWhatCameBeforeTheClockWasSet) {
    SkewMeter meter;
    exchange(meter, kNsPerSecond, 10, 10);
    exchange(meter, 0, 50, 50);
    EXPECT_EQ(meter.skew(), (ClockSkew{0, 50}));
}

}  // namespace
}  // namespace inquest
