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
    std::tm local{};
    ::localtime_r(&now, &local);
    const Seconds shown = round_down(now + local.tm_gmtoff, kDay) + clock;
    // The end of the running minute still means today.
    return from_local_time(from_local_time(shown) <= now + kMinute ? shown : shown - kDay);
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
    const auto typed = trim(text);
    std::optional<Seconds> time;
    if (typed == "now") {
        time = now;
    } else if (const auto unix_seconds = parse_number<double>(typed)) {
        if (*unix_seconds >= 0 && *unix_seconds <= kLatestTime) {
            time = static_cast<Seconds>(*unix_seconds);
        }
    } else if (const auto ago_ns = parse_duration_ns(typed)) {
        time = std::max<Seconds>(0, now - *ago_ns / kNsPerSecond);
    } else if (const auto date = read_date(typed)) {
        time = date.has_date || date.has_zone ? date.instant() : latest_time_of_day(*date.day_first, now);
    }
    if (!time || *time < 0 || *time > kLatestTime) {
        throw bad_input(fmt::format("'{}' is not a time", printable(text)),
                        "write 10m, 2h, 09:14, 2026-12-25T09:14:00Z, or Unix seconds");
    }
    return *time;
}

}  // namespace inquest
