#pragma once

#include <vector>

#include "base/clock.h"

namespace inquest {

// A few ranges, in order, that between them hold all of `moments`, so that a fleet's moments do not cost a scan each.
std::vector<TimeRange> windows_over(std::vector<TimeRange> moments);

}  // namespace inquest
