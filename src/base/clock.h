#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace inquest {

// A time in Unix seconds, or a length of time.
using Seconds = std::int64_t;

constexpr Seconds kMinute = 60;
constexpr Seconds kHour = 3600;
constexpr Seconds kDay = 86400;
constexpr std::int64_t kNsPerSecond = 1'000'000'000;

// [since, until)
struct TimeRange {
    Seconds since = 0;
    Seconds until = 0;

    Seconds length() const { return until - since; }
    bool contains(Seconds time) const { return time >= since && time < until; }
    bool overlaps(TimeRange other) const { return since < other.until && other.since < until; }
    bool operator==(const TimeRange&) const = default;
};

constexpr Seconds round_down(Seconds time, Seconds step) {
    return time - (time % step + step) % step;
}
constexpr Seconds round_up(Seconds time, Seconds step) {
    return round_down(time + step - 1, step);
}

std::int64_t wall_ns();
std::int64_t monotonic_ns();
Seconds wall_seconds();

// 2026-12-25T09:14:00Z
std::string format_time(Seconds time);

// 2026-12-25 09:14:00, in the local time zone.
std::string format_local_time(Seconds time);

// "now", "10m" (ago), "09:14" (the latest such local time), a date with or without time and zone, or Unix seconds.
Seconds parse_time(std::string_view text, Seconds now);

}  // namespace inquest
