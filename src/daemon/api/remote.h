#pragma once

#include "core/query.h"
#include "daemon/config/hub_config.h"

namespace inquest {

// Asks the first of `config.urls` that answers. What the hub calls bad input is bad input here too.
// Safe to call from several threads.
Answers hub_answers(const HubConfig& config);

}  // namespace inquest
