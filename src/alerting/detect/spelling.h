// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace inquest {

// A cell such as 1,234 has two readings, which only the rest of its column can decide between.
struct NumberReadings {
    std::optional<double> decimal_point;
    std::optional<double> decimal_comma;
    std::string unit;  // What stands around it: "ms", "%", "$".

    explicit operator bool() const { return decimal_point || decimal_comma; }
};

NumberReadings read_number(std::string_view text);

// How many of `to` one of `from` is, as 1000 from "s" to "ms". Nothing if they measure different things.
std::optional<double> unit_ratio(std::string_view from, std::string_view to);

// Empty, "NaN", "n/a" and the like.
bool means_no_value(std::string_view text);

}  // namespace inquest
