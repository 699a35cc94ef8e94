#pragma once

#include "alerting/rules.h"

namespace inquest {

constexpr Seconds kNever = kAllTime.until;

// Latencies are in nanoseconds.
constexpr BaselineRule kLatencyRule{
    {.negligible = 20'000, .max_gap = kMinute, .accept_rise_after = kNever, .accept_fall_after = 15 * kMinute},
    kMinute};

// On an agent: latency and IOps of each tenant on each server, the three parts of each server's calls, and requests
// that are stuck, fail or wait for a lock.
Rule storage_rule();

}  // namespace inquest
