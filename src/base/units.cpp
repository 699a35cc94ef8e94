#include "base/units.h"

#include <array>
#include <cmath>
#include <span>

#include <fmt/core.h>

#include "base/text.h"

namespace inquest {
namespace {

struct Unit {
    std::string_view name;
    double size;
};

// Takes a number and the word after it off the front of `text`.
std::optional<Unit> take_quantity(std::string_view& text) {
    const auto digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto number = parse_number<double>(text.substr(0, digits));
    text = trim(text.substr(digits));
    const auto letters = std::min(text.find_first_of("0123456789. "), text.size());
    const auto name = text.substr(0, letters);
    text = trim(text.substr(letters));
    return number ? std::optional(Unit{name, *number}) : std::nullopt;
}

std::optional<double> size_of(std::string_view name, std::span<const Unit> units) {
    for (const auto& unit : units) {
        if (unit.name == name) {
            return unit.size;
        }
    }
    return std::nullopt;
}

// A number, a prefix such as M or Gi, and one of `bases`.
std::optional<double> parse_prefixed(std::string_view text, std::span<const Unit> bases) {
    static constexpr auto kPrefixes = std::to_array<Unit>({{"", 1},
                                                           {"k", 1e3},
                                                           {"m", 1e6},
                                                           {"g", 1e9},
                                                           {"t", 1e12},
                                                           {"ki", 0x1p10},
                                                           {"mi", 0x1p20},
                                                           {"gi", 0x1p30},
                                                           {"ti", 0x1p40}});
    text = trim(text);
    const auto quantity = take_quantity(text);
    if (!quantity || !text.empty()) {
        return std::nullopt;
    }
    for (const auto& base : bases) {
        if (quantity->name.ends_with(base.name)) {
            const auto prefix = lowercase(quantity->name.substr(0, quantity->name.size() - base.name.size()));
            if (const auto scale = size_of(prefix, kPrefixes); scale && quantity->size * *scale < 1e18) {
                return quantity->size * *scale * base.size;
            }
        }
    }
    return std::nullopt;
}

std::string format_scaled(double value, std::span<const std::string_view> units) {
    std::size_t unit = 0;
    for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit) {
        value /= 1000;
    }
    const double size = std::abs(value);
    const bool whole = unit == 0 && value == std::round(value);
    return fmt::format("{:.{}f}{}", value, whole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2, units[unit]);
}

}  // namespace

std::optional<std::int64_t> parse_duration_ns(std::string_view text) {
    static constexpr auto kUnits = std::to_array<Unit>({{"ns", 1},
                                                        {"us", 1e3},
                                                        {"µs", 1e3},
                                                        {"ms", 1e6},
                                                        {"s", 1e9},
                                                        {"sec", 1e9},
                                                        {"second", 1e9},
                                                        {"seconds", 1e9},
                                                        {"m", 60e9},
                                                        {"min", 60e9},
                                                        {"minute", 60e9},
                                                        {"minutes", 60e9},
                                                        {"h", 3600e9},
                                                        {"hour", 3600e9},
                                                        {"hours", 3600e9},
                                                        {"d", 86400e9},
                                                        {"day", 86400e9},
                                                        {"days", 86400e9},
                                                        {"w", 604800e9}});
    double total = 0;
    text = trim(text);
    do {
        const auto quantity = take_quantity(text);
        const auto size = quantity ? size_of(quantity->name, kUnits) : std::nullopt;
        if (!size) {
            return std::nullopt;
        }
        total += quantity->size * *size;
    } while (!text.empty());
    return total < 9e18 ? std::optional<std::int64_t>(std::llround(total)) : std::nullopt;
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
    static constexpr auto kBases = std::to_array<Unit>({{"B", 1}});
    const auto bytes = parse_prefixed(text, kBases);
    return bytes ? std::optional<std::uint64_t>(std::llround(*bytes)) : std::nullopt;
}

std::optional<double> parse_bits_per_second(std::string_view text) {
    static constexpr auto kBases = std::to_array<Unit>(
        {{"bit/s", 1}, {"Bit/s", 1}, {"bits/s", 1}, {"bit", 1}, {"bps", 1}, {"b/s", 1}, {"B/s", 8}});
    return parse_prefixed(text, kBases);
}

std::string format_bytes(double bytes) {
    return format_scaled(bytes, std::to_array<std::string_view>({" B", " kB", " MB", " GB", " TB", " PB"}));
}

std::string format_bits_per_second(double rate) {
    return format_scaled(rate, std::to_array<std::string_view>({" bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s"}));
}

std::string format_count(double count) {
    return format_scaled(count, std::to_array<std::string_view>({"", "k", "M", "G", "T"}));
}

std::string format_duration_ns(double ns) {
    return format_scaled(ns, std::to_array<std::string_view>({" ns", " us", " ms", " s"}));
}

std::string format_seconds(std::int64_t seconds) {
    constexpr std::array<std::int64_t, 4> kSizes{86400, 3600, 60, 1};
    constexpr std::string_view kNames = "dhms";
    for (std::size_t i = 0; i + 1 < kSizes.size(); ++i) {
        if (seconds >= kSizes[i]) {
            const auto rest = seconds % kSizes[i] / kSizes[i + 1];
            const auto first = fmt::format("{}{}", seconds / kSizes[i], kNames[i]);
            return rest == 0 ? first : fmt::format("{} {}{}", first, rest, kNames[i + 1]);
        }
    }
    return fmt::format("{}s", seconds);
}

std::string format_share(double share) {
    constexpr int kMostDigits = 6;
    if (share < 0.9995 || share >= 1) {
        return fmt::format("{:.1f}%", share * 100);
    }
    const int digits = std::min(kMostDigits, static_cast<int>(-std::log10(1 - share)) - 1);
    const double scale = std::pow(10, digits);
    return fmt::format("{:.{}f}%", std::min(std::floor(share * 100 * scale + 1e-6), 100 * scale - 1) / scale, digits);
}

}  // namespace inquest
