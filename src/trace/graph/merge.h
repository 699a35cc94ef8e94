#pragma once

#include <cstdint>
#include <vector>

#include "trace/graph/event.h"

namespace inquest::trace {

// Moves the events up to `until_ns` out of the streams into `merged`, earliest first. Each stream keeps its own order.
void merge_streams(std::vector<std::vector<Event>>& streams, std::uint64_t until_ns, std::vector<Event>& merged);

}  // namespace inquest::trace
