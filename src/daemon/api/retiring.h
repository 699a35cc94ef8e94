// How a client has a hub retire a host. It changes what everybody sees, so it takes the agents' token.
#pragma once

#include "core/history.h"
#include "daemon/config/hub_config.h"
#include "http/message.h"

namespace inquest {

// POST /api/v1/retire, with the host's name as the body. It refers to `store`.
Route retire_route(Store& store, Guard agents);

// Tells each of `config.urls`, since they may have a store each.
void retire_at_hubs(const HubConfig& config, const std::string& host);

}  // namespace inquest
