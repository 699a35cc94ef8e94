#pragma once

#include <memory>

#include "core/checkup.h"
#include "core/source.h"

namespace inquest {

// Captures below `cgroup_directory`, or on the whole host if that is empty.
std::unique_ptr<ReloadableSource> make_traffic_source(const Config& config, const std::string& cgroup_directory);

// Loads the probe to see what works, but attaches nothing.
Checks check_traffic(const Config& config, const std::string& cgroup_directory);

}  // namespace inquest
