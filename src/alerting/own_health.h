#pragma once

#include "alerting/rules.h"

namespace inquest {

// From this lag on, the rules count as behind.
constexpr Seconds kNotableLag = kMinute;

// Findings about alerting itself: rules that are behind, series that are not watched, and receivers that fail.
// It runs last in a round.
void watch_own_health(Round& round);

}  // namespace inquest
