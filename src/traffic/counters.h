#pragma once

#include <memory>

#include "module/metrics.h"

namespace inquest {

// Bytes by user and by remote site.
std::unique_ptr<DatasetCounters> make_traffic_counters();

}  // namespace inquest
