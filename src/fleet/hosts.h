#pragma once

#include "core/query_kind.h"
#include "fleet/host_sources.h"

namespace inquest {

QueryKind hosts_query(const HostSources& sources);

// How many known agents are reporting, silent or stopped.
std::map<std::string, std::size_t> count_agents(const History& history, const HostSources& sources, Seconds now);

}  // namespace inquest
