#pragma once

#include "module/module.h"

namespace inquest {

// The settings of agents and hubs themselves.
Module daemon_module();

}  // namespace inquest
