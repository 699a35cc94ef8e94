#pragma once

#include <memory>

#include "core/checkup.h"
#include "core/source.h"
#include "links/model/settings.h"

namespace inquest {

// Collects flow records on a thread of its own.
std::unique_ptr<ReloadableSource> make_flow_source(const Network& network);

// Asks the collector that runs on this host what has arrived. If there is none, listens for a few seconds.
Checks check_flows(const Network& network);

}  // namespace inquest
