#pragma once

#include <cstddef>
#include <vector>

#include "trace/graph/call_graph.h"

namespace inquest::trace {

struct Workflow {
    // The nodes that were reached, most important first. A parent always comes before its children.
    std::vector<NodeId> nodes;
    // So many of them hold every system call and every step that took a large share of the time.
    std::size_t essential = 0;
};

Workflow workflow_of(const CallGraph& graph);

}  // namespace inquest::trace
