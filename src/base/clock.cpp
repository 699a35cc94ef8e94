#include "base/clock.h"

#include <array>
#include <ctime>
#include <optional>

#include <fmt/core.h>

#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace inquest {
namespace {

constexpr Seconds kLatestTime = 253'402'300'799;  // The end of the year 9999.

std::int64_t read_clock(clockid_t clock) {
    timespec now{};
    ::clock_gettime(clock, &now);
    return now.tv_sec * kNsPerSecond + now.tv_nsec;
}

std::string format_fields(const std::tm& fields, const char* format) {
    std::array<char, 40> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, &fields)};
}

Seconds latest_time_of_day(Seconds clock, Seconds now) {
    // The end of the running minute still means today.
    const Seconds today = local_time_on_day(now, 0, clock);
    return today <= now + kMinute ? today : local_time_on_day(now, -1, clock);
}

// "10m", "1 hour ago", "an hour ago", "now-1h", "-1h".
std::optional<Seconds> read_age(std::string text) {
    text = replaced(" " + text + " ", {{" ago ", " "}, {" an ", " 1 "}, {" a ", " 1 "}, {" and ", " "}});
    text = replaced(std::move(text), {{"secs", "s"}, {"mins", "m"}, {"hrs", "h"}, {"hr", "h"}});
    text = replaced(std::move(text), {{"weeks", "w"}, {"week", "w"}});
    auto rest = trim(text);
    if (const auto minus = rest.find('-'); minus == 0 || trim(rest.substr(0, minus)) == "now") {
        rest.remove_prefix(minus + 1);
    }
    const auto age_ns = parse_duration_ns(rest);
    return age_ns ? std::optional(*age_ns / kNsPerSecond) : std::nullopt;
}

// In Grafana, now-1M is a month ago.
bool means_months(std::string_view text) {
    return trim(text).ends_with('M');
}

// "today", "yesterday 09:00", "9am yesterday".
std::optional<Seconds> read_named_day(const std::string& text, Seconds now) {
    for (const auto& [name, days] : {std::pair<std::string_view, int>("today", 0), {"yesterday", -1}}) {
        if (const auto at = text.find(name); at != std::string::npos) {
            const auto rest = replaced(std::string(text).erase(at, name.size()), {{" at ", " "}});
            const auto clock = trim(rest).empty() ? 0 : read_time_of_day(rest);
            return clock ? std::optional(local_time_on_day(now, days, *clock)) : std::nullopt;
        }
    }
    return std::nullopt;
}

// Nobody asks about the early 1970s, so a short number is not Unix seconds. 0 is, and stands for all history.
std::optional<Seconds> read_number(const std::string& text, double number, Seconds now) {
    constexpr double kLeastUnixSeconds = 1e8;
    if (const auto clock = read_time_of_day(text)) {
        const auto is_year_of = [&](Seconds time) { return format_local_time(time).starts_with(text); };
        if (is_year_of(now) || is_year_of(now - 365 * kDay)) {
            throw bad_input(fmt::format("'{}' may be a year or a time of day", text),
                            fmt::format("write {}-01-01 or {}:{}", text, text.substr(0, 2), text.substr(2)));
        }
        return latest_time_of_day(*clock, now);
    }
    if (const auto date = read_date(text); date && (text.size() == 8 || text.size() == 12 || text.size() == 14) &&
                                           text.starts_with("20") && text.find('.') == std::string::npos) {
        return date.instant();
    }
    const bool is_unix = number == 0 || (number >= kLeastUnixSeconds && number <= kLatestTime);
    return is_unix ? std::optional(static_cast<Seconds>(number)) : std::nullopt;
}

}  // namespace

std::int64_t wall_ns() {
    return read_clock(CLOCK_REALTIME);
}

std::int64_t monotonic_ns() {
    return read_clock(CLOCK_MONOTONIC);
}

Seconds wall_seconds() {
    return wall_ns() / kNsPerSecond;
}

std::string format_time(Seconds time) {
    std::tm fields{};
    ::gmtime_r(&time, &fields);
    return format_fields(fields, "%Y-%m-%dT%H:%M:%SZ");
}

std::string format_local_time(Seconds time) {
    std::tm fields{};
    ::localtime_r(&time, &fields);
    return format_fields(fields, "%Y-%m-%d %H:%M:%S");
}

Seconds parse_time(std::string_view text, Seconds now) {
    const auto typed = lowercase(trim(text));
    std::optional<Seconds> time;
    if (typed == "now") {
        time = now;
    } else if (const auto number = parse_number<double>(typed)) {
        time = read_number(typed, *number, now);
    } else if (const auto age = read_age(typed); age && !means_months(text)) {
        time = std::max<Seconds>(0, now - *age);
    } else if (const auto clock = read_time_of_day(typed)) {
        time = latest_time_of_day(*clock, now);
    } else if (const auto date = read_date(typed)) {
        time = date.instant();
    } else {
        time = read_named_day(typed, now);
    }
    if (!time || *time < 0 || *time > kLatestTime) {
        throw bad_input(fmt::format("'{}' is not a time", printable(text)),
                        "write 10m, 2h, 09:14, yesterday, 2026-12-25, 2026-12-25T09:14:00Z, or Unix seconds");
    }
    return *time;
}

}  // namespace inquest
