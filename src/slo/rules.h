#pragma once

#include "alerting/rules.h"

namespace inquest {

// One finding for each SLA, open from a window with a breach to one without.
void watch_slas(Round& round);

}  // namespace inquest
