// Dates and numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace inquest {

// A cell such as 01/02/2026 has two readings, which only the rest of its column can decide between.
struct DateReadings {
    std::optional<Seconds> day_first;
    std::optional<Seconds> month_first;
    bool has_date = false;
    bool has_clock = false;

    explicit operator bool() const { return day_first || month_first; }
};

// A date, a time of day, or both. Without a zone it is UTC; without a date, 1970-01-01. Fractions of a second are cut.
DateReadings read_date(std::string_view text);

// So has 1,234.
struct NumberReadings {
    std::optional<double> decimal_point;
    std::optional<double> decimal_comma;
    std::string unit;  // What stands around it: "ms", "%", "$".

    explicit operator bool() const { return decimal_point || decimal_comma; }
};

NumberReadings read_number(std::string_view text);

// Empty, "NaN", "n/a" and the like.
bool means_no_value(std::string_view text);

}  // namespace inquest
