#pragma once

#include "module/module.h"

namespace inquest {

// Bytes by owner, as each host sees them. `who_on_link` answers `who --link`.
Module traffic_module(Table (*who_on_link)(const QueryInput&));

}  // namespace inquest
