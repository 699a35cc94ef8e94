#pragma once

#include <memory>

#include "module/metrics.h"

namespace inquest {

// Requests, their latency and its parts, by tenant.
std::unique_ptr<DatasetCounters> make_request_counters();

}  // namespace inquest
