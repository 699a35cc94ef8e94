#pragma once

#include <map>

#include "core/frame.h"
#include "traffic/probe/topology.h"

namespace inquest {

// What the uplinks dropped on its way in. No hook sees that, so it would pass for a loss in the network.
class MissedPackets {
public:
    void report(Frame& frame, const Topology& topology);

private:
    std::map<int, std::uint64_t> before_;
};

}  // namespace inquest
