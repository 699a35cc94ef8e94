#pragma once

#include "core/agents.h"

namespace inquest {

struct SkewSample {
    TimeRange at;  // By the host's own clock.
    ClockSkew skew;
};

using SkewsByHost = std::map<std::string, std::vector<SkewSample>, std::less<>>;

// The multiple of `grain` by which a history with this skew is moved. A skew within its own error moves nothing.
Seconds shift_for(ClockSkew skew, Seconds grain);

// Whether the clock is the same for both, and has neither been set nor drifted by over a second.
bool is_same_skew(ClockSkew a, ClockSkew b);

// What hosts measured, in the order of their own time, wherever a wrong clock may have filed the hub's `range`.
// Hosts whose clocks were right throughout are left out. No sample is shorter than `unit`.
SkewsByHost skews_around(const History& history, TimeRange range, Seconds unit, Seconds now);

}  // namespace inquest
