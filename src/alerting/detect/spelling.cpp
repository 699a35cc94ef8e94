#include "alerting/detect/spelling.h"

#include <algorithm>
#include <array>
#include <map>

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

// Each base unit that it may be a multiple of, with its size. "Kio/s" may begin with K or with Ki.
std::map<std::string_view, double> in_base_units(std::string_view unit) {
    static const std::map<std::string_view, double> times{
        {"ns", 1e-9},   {"us", 1e-6},    {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6}, {"ms", 1e-3},   {"s", 1},
        {"sec", 1},     {"min", 60},     {"mins", 60},      {"h", 3600},       {"hour", 3600}, {"hours", 3600},
        {"day", 86400}, {"days", 86400}, {"week", 604800},  {"weeks", 604800}};
    // Grafana writes plain numbers as 1.2 K, 3.4 Mil and 5.6 Bil.
    static constexpr auto kPrefixes = std::to_array<std::pair<std::string_view, double>>({{"Mil", 1e6},
                                                                                          {"Bil", 1e9},
                                                                                          {"Tri", 1e12},
                                                                                          {"Ki", 0x1p10},
                                                                                          {"Mi", 0x1p20},
                                                                                          {"Gi", 0x1p30},
                                                                                          {"Ti", 0x1p40},
                                                                                          {"Pi", 0x1p50},
                                                                                          {"k", 1e3},
                                                                                          {"K", 1e3},
                                                                                          {"M", 1e6},
                                                                                          {"G", 1e9},
                                                                                          {"T", 1e12},
                                                                                          {"P", 1e15}});
    if (const auto found = times.find(unit); found != times.end()) {
        return {{"s", found->second}};
    }
    std::map<std::string_view, double> readings{{unit, 1}};
    for (const auto& [prefix, size] : kPrefixes) {
        if (unit.starts_with(prefix)) {
            readings.emplace(unit.substr(prefix.size()), size);
        }
    }
    return readings;
}

}  // namespace

std::optional<double> unit_ratio(std::string_view from, std::string_view to) {
    if (from == to) {
        return 1;
    }
    const auto wanted = in_base_units(to);
    std::optional<double> ratio;
    std::size_t shortest = SIZE_MAX;
    for (const auto& [base, size] : in_base_units(from)) {
        if (wanted.contains(base) && base.size() < shortest) {
            ratio = size / wanted.at(base);
            shortest = base.size();
        }
    }
    return ratio;
}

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
