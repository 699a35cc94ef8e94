#pragma once

#include "alerting/rules.h"

namespace inquest {

// Agents that a hub no longer hears from, that share a name, or that cannot write their store.
// Those that fall silent together make one finding.
void watch_agents(Round& round);

constexpr std::string_view kStoreKeys = "store\n";

// What retention has to say of the store itself.
void watch_store(Round& round);

}  // namespace inquest
