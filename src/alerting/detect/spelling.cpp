#include "alerting/detect/spelling.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kLongestCell = 80;
constexpr double kLargestValue = 1e30;

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool is_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

// Groups must have three digits (or two, as in India, before the last), and the first cannot begin with a zero.
std::optional<double> with_decimal_mark(std::string_view text, char decimal) {
    const auto whole = text.substr(0, std::min(text.find(decimal), text.find_first_of("eE")));
    std::string plain;
    std::size_t in_group = 0;
    bool grouped = false;
    for (const char letter : whole) {
        if (is_digit(letter)) {
            plain += letter;
            ++in_group;
        } else if (in_group == 0 || in_group > 3 || (grouped && in_group < 2) || plain.front() == '0') {
            return std::nullopt;
        } else {
            grouped = true;
            in_group = 0;
        }
    }
    if (grouped && in_group != 3) {
        return std::nullopt;
    }
    if (const auto rest = text.substr(whole.size()); rest.starts_with(decimal)) {
        plain.append(".").append(rest.substr(1));
    } else {
        plain += rest;
    }
    const auto value = parse_number<double>(plain);
    return value && *value <= kLargestValue ? value : std::nullopt;
}

}  // namespace

NumberReadings read_number(std::string_view text) {
    const auto first_digit = text.find_first_of("0123456789");
    if (first_digit == std::string_view::npos || text.size() > kLongestCell) {
        return {};
    }
    const auto start =
        first_digit - (first_digit > 0 && (text[first_digit - 1] == '.' || text[first_digit - 1] == ','));
    const auto end = text.find_last_of("0123456789") + 1;
    NumberReadings readings;
    bool negative = false;
    for (const char letter : text.substr(0, start)) {
        if (is_letter(letter)) {
            return {};
        }
        negative = negative || letter == '-' || letter == '(';
    }
    negative = negative || text.substr(end) == "-";
    for (const char letter : std::string(text.substr(0, start)) + std::string(text.substr(end))) {
        if (std::string_view("+-(). '").find(letter) == std::string_view::npos) {
            readings.unit += letter;
        }
    }
    const auto body = text.substr(start, end - start);
    const auto mantissa = body.substr(0, body.find_first_of("eE"));
    if (mantissa.find_first_not_of("0123456789., '\xa0") != std::string_view::npos) {
        return {};
    }
    for (const auto& [reading, mark] : {std::pair{&readings.decimal_point, '.'}, {&readings.decimal_comma, ','}}) {
        if (const auto value = with_decimal_mark(body, mark)) {
            *reading = negative ? -*value : *value;
        }
    }
    return readings;
}

bool means_no_value(std::string_view text) {
    static constexpr auto kWords =
        std::to_array<std::string_view>({"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil",
                                         "undefined", "inf", "+inf", "-inf", "\\n", "\u2014"});
    return text.size() < 10 && (text.empty() || !is_digit(text.back())) &&
           std::count(kWords.begin(), kWords.end(), lowercase(text)) > 0;
}

}  // namespace inquest
