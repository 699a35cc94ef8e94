#pragma once

#include <cstdlib>
#include <string>

#include "base/clock.h"

namespace inquest {

// One reading of both clocks. Whatever must survive a wrong clock takes one of these, and so can be tested with any.
struct Instant {
    std::int64_t wall_ns = 0;
    std::int64_t boot_ns = 0;  // Since the machine booted. It is never set, and runs on in suspend.
    std::string boot_id;       // `boot_ns` can be compared only within one of these.

    static Instant now();

    Seconds wall() const { return wall_ns / kNsPerSecond; }
    Seconds since_boot() const { return boot_ns / kNsPerSecond; }

    // NTP slews by less than a second between two readings that are seconds apart.
    bool clock_was_stepped_since(const Instant& earlier) const {
        return std::abs((wall_ns - boot_ns) - (earlier.wall_ns - earlier.boot_ns)) > kNsPerSecond;
    }
};

}  // namespace inquest
