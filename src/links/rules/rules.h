#pragma once

#include "alerting/rules.h"

namespace inquest {

// Each link's rate, the rates of its users and services, and the share of it that no agent explains.
void watch_links(Round& round);

}  // namespace inquest
