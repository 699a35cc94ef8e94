#pragma once

#include <string>
#include <vector>

namespace inquest {

// The sources by which an agent watches its own host. The first is expected of every host. An agent that lacks it is
// known by the next that it has.
using HostSources = std::vector<std::string>;

}  // namespace inquest
