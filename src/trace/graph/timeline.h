#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace inquest::trace {

// One call from its start to its end. The first row is the call, and its longest steps follow in the order of time.
struct TimelineRow {
    std::string name;
    std::uint32_t depth = 0;
    std::uint64_t at_ns = 0;  // since the call began
    std::uint64_t duration_ns = 0;
    bool is_wait = false;
};
using Timeline = std::vector<TimelineRow>;

}  // namespace inquest::trace
