// The one parser of dates and times of day: for flags, logs and CSV files.
#pragma once

#include <optional>

#include "base/clock.h"

namespace inquest {

// A date such as 01/02/2026 has two readings. Without a zone they are in UTC; without a date, on 1970-01-01.
struct DateReadings {
    std::optional<Seconds> day_first;
    std::optional<Seconds> month_first;
    double fraction = 0;  // Of a second.
    bool has_date = false;
    bool has_clock = false;
    bool has_zone = false;
    bool order_is_local = false;  // The day and the month are both numbers, and stand before the year.

    explicit operator bool() const { return day_first || month_first; }

    // For a date that stands alone, with no column to settle its order. Without a zone it is local time.
    std::optional<Seconds> instant() const;
};

// A date, a time of day, or both.
DateReadings read_date(std::string_view text);

// Seconds after midnight, if the text is a time of day without a date or a zone: 09:14, 0914, 9am or noon.
std::optional<Seconds> read_time_of_day(std::string_view text);

// When local clocks show `clock`, on the day that is `days` after that of `time`.
Seconds local_time_on_day(Seconds time, int days, Seconds clock);

// The time at which local clocks show what UTC clocks show at `shown`.
Seconds from_local_time(Seconds shown);

}  // namespace inquest
