#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "core/backfill.h"

namespace inquest::flows {

constexpr std::int64_t kNsPerMs = 1'000'000;

// Places an exporter's times by how long before the export they were, so that its clock need not be right.
struct ExportClock {
    std::int64_t arrived_ns = 0;
    std::uint32_t export_seconds = 0;
    std::optional<std::uint32_t> uptime_ms;

    // The header has whole seconds. A clock that agrees with it is taken to be right in the fraction too.
    std::int64_t export_ms() const {
        const std::int64_t middle_ms = std::int64_t{export_seconds} * 1000 + 500;
        return std::abs(arrived_ns / kNsPerMs - middle_ms) < 1500 ? arrived_ns / kNsPerMs : middle_ms;
    }

    // Uptimes wrap after 49 days.
    static std::int64_t elapsed_ms(std::uint32_t from, std::uint32_t to) {
        return static_cast<std::int32_t>(to - from);
    }

    // No exporter holds a flow back for hours after its end: such a time is wrong, and the export's stands in.
    Interval interval(std::int64_t end_age_ms, std::int64_t duration_ms) const {
        constexpr std::int64_t kOldestEndMs = 2 * kHour * 1000;
        constexpr std::int64_t kLongestMs = 30 * kDay * 1000;
        const auto until_ns = arrived_ns - (end_age_ms < 0 || end_age_ms > kOldestEndMs ? 0 : end_age_ms) * kNsPerMs;
        return {until_ns - (duration_ms < 0 || duration_ms > kLongestMs ? 0 : duration_ms) * kNsPerMs, until_ns};
    }
};

}  // namespace inquest::flows
