#pragma once

#include "daemon/hub_checks.h"

namespace inquest {

// What each agent that runs in this network namespace costs just now. It takes two seconds if there is one.
Checks check_agent_cost();

}  // namespace inquest
