#include "trace/report/workflow.h"

#include <algorithm>
#include <utility>

namespace inquest::trace {
namespace {

// Time in a system call counts only through what was traced in it, or through a wait for input or output: a shell's
// wait4 would outweigh everything else.
bool has_weight(const CallGraph& graph, const CallNode& node) {
    const Function& function = graph.functions[node.function];
    if (function.role == Role::wait) {
        return graph.functions[graph.nodes[node.parent].function].role == Role::function ||
               function.subsystem == "disk" || function.subsystem == "rpc" || function.subsystem == "network";
    }
    return function.role == Role::function || function.role == Role::tracepoint || node.times.anomalies != 0;
}

// The larger of each node's time and its children's: work that was handed on may outlast its giver.
std::vector<std::uint64_t> weights_ns(const CallGraph& graph) {
    std::vector<std::uint64_t> weights(graph.nodes.size());
    for (auto id = graph.nodes.size() - 1; id != kRootNode; --id) {
        const CallNode& node = graph.nodes[id];
        if (has_weight(graph, node)) {
            // Never zero for a call that happened, however short.
            weights[id] = std::max({weights[id], node.times.total_ns - node.times.runnable_ns, node.times.calls});
        }
        weights[node.parent] += weights[id];
    }
    return weights;
}

}  // namespace

Workflow workflow_of(const CallGraph& graph) {
    const auto weights = weights_ns(graph);
    const auto whole_ns = weights[kRootNode];
    std::vector<NodeId> roots(graph.nodes.size());
    std::vector<NodeId> ranked;
    for (NodeId id = 1; id < graph.nodes.size(); ++id) {
        roots[id] = graph.nodes[id].parent == kRootNode ? id : roots[graph.nodes[id].parent];
        if (weights[id] != 0) {
            ranked.push_back(id);
        }
    }
    std::ranges::stable_sort(ranked, std::greater{}, [&](NodeId id) { return weights[id]; });

    std::vector<bool> is_essential(graph.nodes.size());
    for (const NodeId id : ranked) {
        const bool is_heavy =
            id == roots[id] ? weights[id] >= whole_ns / 50
                            : has_weight(graph, graph.nodes[id]) && graph.nodes[id].times.self_ns >= whole_ns / 10;
        for (NodeId step = id; is_heavy && step != kRootNode; step = graph.nodes[step].parent) {
            is_essential[step] = true;
        }
    }

    // The other rows are dealt to the system calls in proportion to their time, so that a deep and light one, such as
    // an open at a program's start, cannot take them all.
    std::vector<std::uint32_t> rows_given(graph.nodes.size());
    std::vector<double> claims(graph.nodes.size());
    for (const NodeId id : ranked) {
        claims[id] = static_cast<double>(weights[roots[id]]) / ++rows_given[roots[id]];
    }
    std::ranges::stable_sort(ranked, std::greater{},
                             [&](NodeId id) { return std::pair<bool, double>(is_essential[id], claims[id]); });
    return {std::move(ranked), static_cast<std::size_t>(std::count(is_essential.begin(), is_essential.end(), true))};
}

}  // namespace inquest::trace
