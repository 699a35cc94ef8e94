#include "base/clock.h"

#include <cstdlib>
#include <ctime>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

struct TimesInChicago : testing::Test {
    static constexpr Seconds kNow = 1'798'190'040;  // 2026-12-25T09:14:00Z, 03:14 in Chicago.

    void SetUp() override {
        ::setenv("TZ", "CST6CDT,M3.2.0,M11.1.0", 1);
        ::tzset();
    }

    static std::string utc(std::string_view text) { return format_time(parse_time(text, kNow)); }
};

TEST_F(TimesInChicago, AreReadInEveryDocumentedForm) {
    EXPECT_EQ(utc("now"), "2026-12-25T09:14:00Z");
    EXPECT_EQ(utc("10m"), "2026-12-25T09:04:00Z");
    EXPECT_EQ(utc("1798190040.75"), "2026-12-25T09:14:00Z");
    EXPECT_EQ(utc("2026-12-25T09:14:00.123Z"), "2026-12-25T09:14:00Z");
    EXPECT_EQ(utc("2026-12-25T09:14:00+05:30"), "2026-12-25T03:44:00Z");
}

TEST_F(TimesInChicago, AreLocalWithoutAZoneInSummerAndWinter) {
    EXPECT_EQ(utc("2026-12-24"), "2026-12-24T06:00:00Z");
    EXPECT_EQ(utc("2026-07-01 12:00"), "2026-07-01T17:00:00Z");
    EXPECT_EQ(format_local_time(kNow), "2026-12-25 03:14:00");
}

TEST_F(TimesInChicago, OfDayAreTheLatestSuch) {
    EXPECT_EQ(utc("03:00"), "2026-12-25T09:00:00Z");
    EXPECT_EQ(utc("03:15"), "2026-12-25T09:15:00Z");
    EXPECT_EQ(utc("09:14:30"), "2026-12-24T15:14:30Z");
}

TEST_F(TimesInChicago, MeanWhatTheySeemTo) {
    for (const auto* text : {"1 hour ago", "an hour ago", "60 mins ago", "now-1h", "NOW - 1h", "-1h", "1hr"}) {
        EXPECT_EQ(utc(text), "2026-12-25T08:14:00Z") << text;
    }
    for (const auto* text : {"today", "Today", "midnight", "20261225", "0000", "12am"}) {
        EXPECT_EQ(utc(text), "2026-12-25T06:00:00Z") << text;
    }
    for (const auto* text : {"0900", "9am", "9 AM", "yesterday 09:00", "yesterday at 9am", "202612240900"}) {
        EXPECT_EQ(utc(text), "2026-12-24T15:00:00Z") << text;
    }
    EXPECT_EQ(utc("yesterday"), "2026-12-24T06:00:00Z");
    EXPECT_EQ(utc("noon"), "2026-12-24T18:00:00Z");
    EXPECT_EQ(utc("2 weeks ago"), "2026-12-11T09:14:00Z");
    EXPECT_EQ(utc("0"), "1970-01-01T00:00:00Z");
}

TEST_F(TimesInChicago, ThatDoNotExistAreRefused) {
    for (const char* text :
         {"", "yesterday 25:00", "10", "900", "86400", "2026", "20261301", "now-1M", "-5", "nan", "25:00", "2026-02-30",
          "2026-12-25T09:14:00Q", "1969-01-01", "1798190040000", "12/25/2026", "9999-12-31T23:59:59-01:00"}) {
        EXPECT_THROW(parse_time(text, kNow), Error) << text;
    }
    EXPECT_THROW(parse_time(std::string_view("09:14\0pm", 8), kNow), Error);
}

RC_GTEST_PROP(Times, ReadBackAsTheyWerePrinted, (std::uint32_t time)) {
    RC_ASSERT(parse_time(format_time(time), 0) == Seconds{time});
}

RC_GTEST_PROP(Times, RoundToTheNearestMultiplesAlsoBelowZero, (std::int32_t time)) {
    const auto step = *rc::gen::inRange<Seconds>(1, kDay);
    const auto down = round_down(time, step);
    RC_ASSERT(down % step == 0);
    RC_ASSERT(TimeRange({down, down + step}).contains(time));
    RC_ASSERT(round_up(time, step) == (down == time ? down : down + step));
}

}  // namespace
}  // namespace inquest
