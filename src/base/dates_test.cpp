#include "base/dates.h"

#include <gtest/gtest.h>

namespace inquest {
namespace {

std::string readings_of(std::string_view text) {
    const auto date = read_date(text);
    const auto shown = [](std::optional<Seconds> time) { return time ? format_time(*time) : "none"; };
    return date.day_first == date.month_first ? shown(date.day_first)
                                              : shown(date.day_first) + " or " + shown(date.month_first);
}

TEST(Dates, AreTheSameHoweverTheyAreSpelled) {
    for (const auto* text : {"2026-09-21T21:14:00Z",
                             "2026-09-21 21:14",
                             "2026/9/21 21:14:00.999999999999",
                             "2026-09-21_21.14.00",
                             "2026-09-22T02:44:00,5+05:30",
                             "2026-09-21 16:14:00 -0500",
                             "2026-09-21 22:14+01",
                             "2026-09-21 21:14:00 +0000 UTC",
                             "20260921T211400Z",
                             "202609212114",
                             "21.09.2026 21:14",
                             "21.9.26, 21:14",
                             "21-Sept-26 9:14 PM",
                             "21SEP2026:21:14:00",
                             "21/Sep/2026:23:14:00 +0200",
                             "2026-Sep-21 21:14",
                             "Mon, 21 Sep 2026 21:14:00 GMT",
                             "Mon Sep 21 21:14:00 UTC 2026",
                             "Mon Sep 21 2026 22:14:00 GMT+0100",
                             "Monday, September 21st, 2026 at 9:14:00 p.m.",
                             "21:14 21.09.2026",
                             "21. 9. 2026. 21:14",
                             "2026-09-21 Mon 21:14",
                             "Mon Sep 21 09:14:00 PM UTC 2026",
                             "Sep 21 21:14 2026"}) {
        EXPECT_EQ(readings_of(text), "2026-09-21T21:14:00Z") << text;
    }
}

TEST(Dates, HaveEachReadingThatTheCalendarAllows) {
    EXPECT_EQ(readings_of("01/02/26"), "2026-02-01T00:00:00Z or 2026-01-02T00:00:00Z");
    EXPECT_EQ(readings_of("13-02-1999 12:30 AM"), "1999-02-13T00:30:00Z or none");
    EXPECT_EQ(readings_of("2/13/99 24:00"), "none or 1999-02-14T00:00:00Z");
    EXPECT_EQ(readings_of("01.02.2026"), "2026-02-01T00:00:00Z");
    EXPECT_EQ(readings_of("12:30 pm"), "1970-01-01T12:30:00Z");
}

TEST(Dates, AreNotFoundInNumbersOrInWhatIsOnlyPartlyUnderstood) {
    for (const auto* text : {"",
                             "1.2.3",
                             "10.1.2.3",
                             "1,10,000",
                             "09.14",
                             "2026121",
                             "1798190040",
                             "1901010112345",
                             "Dec 2026",
                             "Dec 25 09:14:30",
                             "02.13.2026",
                             "2026-02-30",
                             "2026-12-25 123",
                             "09:60",
                             "09:14-",
                             "09:14+01:60",
                             "09:14:61",
                             "24:01",
                             "13:00 PM",
                             "2026-12-25 09:14 CET",
                             "2026-12-25 09:14 05",
                             "2026-12-25 09:14+15:00"}) {
        EXPECT_EQ(readings_of(text), "none") << text;
    }
}

}  // namespace
}  // namespace inquest
