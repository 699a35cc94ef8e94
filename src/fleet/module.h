#pragma once

#include "fleet/findings.h"
#include "fleet/host_sources.h"
#include "module/module.h"

namespace inquest {

// Agents, their health, and the findings of all hosts.
Module fleet_module(const HostSources& sources, OwnerLookUp look_up);

}  // namespace inquest
