#pragma once

#include <string_view>

namespace inquest {

// The Deployment, StatefulSet, DaemonSet, Job or CronJob that a pod is named after. A pod that bears no controller's
// suffix is its own workload.
std::string_view workload_of(std::string_view pod);

}  // namespace inquest
