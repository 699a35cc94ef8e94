#include "base/clock.h"

#include <array>
#include <cmath>
#include <ctime>
#include <optional>

#include <fmt/core.h>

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

std::optional<Seconds> parse_time_of_day(const std::string& text, Seconds now) {
    for (const char* format : {"%H:%M:%S", "%H:%M"}) {
        std::tm fields{};
        ::localtime_r(&now, &fields);
        fields.tm_sec = 0;
        if (const char* rest = ::strptime(text.c_str(), format, &fields); rest != nullptr && *rest == '\0') {
            fields.tm_isdst = -1;
            std::tm yesterday = fields;
            --yesterday.tm_mday;
            const Seconds today = std::mktime(&fields);
            // The end of the running minute still means today.
            return today <= now + kMinute ? today : std::mktime(&yesterday);
        }
    }
    return std::nullopt;
}

std::optional<Seconds> parse_date(const std::string& text) {
    for (const char* format : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%F"}) {
        std::tm fields{};
        const char* rest = ::strptime(text.c_str(), format, &fields);
        if (rest == nullptr) {
            continue;
        }
        if (*rest == '.') {
            for (++rest; *rest >= '0' && *rest <= '9';) {
                ++rest;
            }
        }
        std::tm normal = fields;
        const Seconds utc = ::timegm(&normal);
        if (normal.tm_mday != fields.tm_mday) {
            return std::nullopt;
        }
        if (*rest == '\0') {
            fields.tm_isdst = -1;
            return std::mktime(&fields);
        }
        std::tm zone{};
        rest = ::strptime(rest, "%z", &zone);
        return rest != nullptr && *rest == '\0' ? std::optional(utc - zone.tm_gmtoff) : std::nullopt;
    }
    return std::nullopt;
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
    // Escaped, since strptime would stop at a NUL.
    const auto typed = printable(trim(text));
    std::optional<Seconds> time;
    if (typed == "now") {
        time = now;
    } else if (const auto unix_seconds = parse_number<double>(typed)) {
        if (*unix_seconds >= 0 && *unix_seconds <= kLatestTime) {
            time = static_cast<Seconds>(*unix_seconds);
        }
    } else if (const auto ago_ns = parse_duration_ns(typed)) {
        time = std::max<Seconds>(0, now - *ago_ns / kNsPerSecond);
    } else if (time = parse_time_of_day(typed, now); !time) {
        time = parse_date(typed);
    }
    if (!time || *time < 0 || *time > kLatestTime) {
        throw bad_input(fmt::format("'{}' is not a time", printable(text)),
                        "write 10m, 2h, 09:14, 2026-12-25T09:14:00Z, or Unix seconds");
    }
    return *time;
}

}  // namespace inquest
