#pragma once

#include "module/metrics.h"

namespace inquest {

// How full each link is, and its heaviest users.
Gauges link_gauges();

}  // namespace inquest
