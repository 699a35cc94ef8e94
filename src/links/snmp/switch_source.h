#pragma once

#include <memory>

#include "core/checkup.h"
#include "core/source.h"
#include "links/model/settings.h"

namespace inquest {

// Polls, on a thread of its own, the interfaces that the links name. A secret that cannot be read is bad input.
std::unique_ptr<ReloadableSource> make_switch_source(const SwitchConfig& device, const std::vector<LinkConfig>& links);

// Lists each switch's interfaces, and reads those of the links once.
Checks check_switches(const Network& network);

}  // namespace inquest
