#pragma once

#include "alerting/notify/settings.h"
#include "core/checkup.h"
#include "daemon/config/hub_config.h"

namespace inquest {

// What `doctor` says of each hub: whether it answers, takes the tokens, agrees on the time, and keeps up with its
// rules. It stores nothing.
Checks check_hubs(const HubConfig& config);

// Tries each receiver of alerts. Where `only_hub_sends`, this host need not be able to, so a failure is a limit.
Checks check_receivers(const Receivers& receivers, bool only_hub_sends);

}  // namespace inquest
