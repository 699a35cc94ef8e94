#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/graph/call_graph.h"
#include "trace/graph/judge.h"

namespace inquest::trace {

// What every output is made from. All texts are printable.
struct Run {
    const CallGraph& graph;
    const Judge& judge;
    const Baseline& baseline;

    std::string subsystems;
    std::string target;
    std::string kernel;
    std::string engine;
    bool tracepoints_only = false;
    std::size_t probe_count = 0;
    std::uint64_t start_ns = 0;
    std::uint64_t duration_ns = 0;
    std::uint64_t attach_ns = 0;
    std::uint64_t detach_ns = 0;
    std::uint64_t lost_events = 0;
    std::unordered_map<LaneId, std::string> thread_names;
    std::vector<std::string> notices;
};

// "dd/1234"
std::string thread_label(const Run& run, LaneId lane);

// Whether it counts among the functions. System calls only frame them, except where there are only tracepoints.
bool is_listed(const Run& run, FunctionId function);

// The listed functions, the one with the most time of its own first.
std::vector<FunctionId> listed_functions(const Run& run);

// The run's notices, and one for each thing that was lost or left out.
std::vector<std::string> all_notices(const Run& run);

// The nodes that were reached, most important first; a parent always comes before its children.
std::vector<NodeId> nodes_by_importance(const CallGraph& graph);

struct Change {
    FunctionId function = kNone;
    Times before;  // no calls: it is new
};
// Functions whose mean time of their own halved or doubled since the baseline, or that are new; the costliest first.
std::vector<Change> changes_from_baseline(const Run& run);

}  // namespace inquest::trace
