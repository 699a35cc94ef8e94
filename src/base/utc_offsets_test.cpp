#include "base/utc_offsets.h"

#include <cstdlib>
#include <ctime>

#include <gtest/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

constexpr TimeRange kYear2026{1'767'225'600, 1'798'761'600};

UtcOffsets offsets_of(const char* zone) {
    ::setenv("TZ", zone, 1);
    ::tzset();
    return UtcOffsets::of_local_zone({kYear2026.since - 2 * kDay, kYear2026.until + 2 * kDay});
}

TEST(UtcOffsets, CutEachDayWhereTheLocalDateChanges) {
    // Chicago, London, Lord Howe with its half hour, Kathmandu, and Havana and Santiago, which change at midnight.
    for (const char* zone :
         {"CST6CDT,M3.2.0,M11.1.0", "GMT0BST,M3.5.0/1,M10.5.0", "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0", "<+0545>-5:45",
          "CST5CDT,M3.2.0/0,M11.1.0/1", "<-04>4<-03>,M9.1.6/24,M4.1.6/24"}) {
        const auto offsets = UtcOffsets::parse(offsets_of(zone).text());
        const auto date = [](Seconds time) { return format_local_time(time).substr(0, 10); };
        for (Seconds time = kYear2026.since; time < kYear2026.until; time += 3 * kHour + 1) {
            const auto day = offsets.step_around(time, kDay);
            ASSERT_TRUE(date(day.since - 1) < date(time) && date(day.since) == date(time) &&
                        date(day.until - 1) == date(time) && date(day.until) > date(time))
                << zone << " " << format_time(time);
            ASSERT_EQ(day.since % offsets.common_step(kDay), 0) << zone;
        }
    }
}

TEST(UtcOffsets, MakeNoDifferenceToStepsThatDivideThem) {
    EXPECT_EQ(offsets_of("CST6CDT,M3.2.0,M11.1.0").common_step(kHour), kHour);
    EXPECT_EQ(offsets_of("IST-5:30").common_step(kHour), kHour / 2);
    EXPECT_EQ(offsets_of("IST-5:30").common_step(7 * kMinute), 7 * kMinute);
    EXPECT_EQ(offsets_of("UTC0").common_step(kDay), kDay);
}

TEST(UtcOffsets, ThatAreBrokenAreRefused) {
    for (const char* text : {"", "6", "-6:00", "-25:00", "-06:00,", "-06:00,1h/-05:00", "America/Chicago"}) {
        EXPECT_THROW(UtcOffsets::parse(text), Error) << text;
    }
}

}  // namespace
}  // namespace inquest
