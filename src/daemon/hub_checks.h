#pragma once

#include "core/checkup.h"
#include "daemon/config/hub_config.h"

namespace inquest {

// What `doctor` says of each hub: whether it answers, takes the tokens, and agrees on the time. It stores nothing.
Checks check_hubs(const HubConfig& config);

}  // namespace inquest
