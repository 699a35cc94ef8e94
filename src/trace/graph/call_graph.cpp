#include "trace/graph/call_graph.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace inquest::trace {

CallGraph::CallGraph() {
    // Memory that is never touched costs nothing, and growing would copy them.
    spans.reserve(kMostSpans + kMostLongSpans);
    nodes.push_back({.function = add_function("(target)", "", Role::root)});
}

FunctionId CallGraph::add_function(std::string name, std::string subsystem, Role role) {
    const bool is_scheduler = subsystem == "sched" || name == "blk_io_schedule" || name == "blk_wait_io" ||
                              name.starts_with("schedule_timeout") || name.starts_with("schedule_hrtimeout");
    functions.push_back(
        {.name = std::move(name), .subsystem = std::move(subsystem), .role = role, .is_scheduler = is_scheduler});
    return static_cast<FunctionId>(functions.size() - 1);
}

NodeId CallGraph::child(NodeId parent, FunctionId function) {
    if (parent == kNone) {
        return kNone;
    }
    CallNode* const all = nodes.data();
    NodeId& last = functions[function].last_node;
    if (all[last].parent == parent) {
        return last;
    }
    NodeId* link = &all[parent].first_child;
    for (; *link != kNone; link = &all[*link].next_sibling) {
        if (all[*link].function == function) {
            return last = *link;
        }
    }
    if (nodes.size() >= kMostNodes) {
        return kNone;
    }
    const auto added = static_cast<NodeId>(nodes.size());
    *link = added;
    nodes.push_back({.function = function, .parent = parent});
    return added;
}

void CallGraph::add_to_edge(const Edge& calls, NodeId node) {
    const auto ends_of = [](const Edge& edge) { return std::tuple(edge.caller, edge.callee, edge.async); };
    auto place = node == kNone ? kNone : nodes[node].edge;
    if (place == kNone || ends_of(edges_[place]) != ends_of(calls)) {
        const auto key =
            (std::uint64_t{calls.caller} << 32U) | (std::uint64_t{calls.callee} << 1U) | (calls.async ? 1U : 0U);
        if (edges_.size() >= kMostEdges && !edge_places_.contains(key)) {
            calls_outside_edges += calls.calls;
            return;
        }
        place = edge_places_.try_emplace(key, edges_.size()).first->second;
        if (place == edges_.size()) {
            edges_.push_back({.caller = calls.caller, .callee = calls.callee, .async = calls.async});
        }
        if (node != kNone) {
            nodes[node].edge = place;
        }
    }
    Edge& edge = edges_[place];
    edge.calls += calls.calls;
    edge.async_calls += calls.async_calls;
    edge.total_ns += calls.total_ns;
}

void CallGraph::add_anomaly(const Anomaly& anomaly) {
    ++anomaly_count;
    ++functions[anomaly.function].times.anomalies;
    if (anomaly.node != kNone) {
        ++nodes[anomaly.node].times.anomalies;
    }
    if (anomalies.size() < kMostAnomalies) {
        anomalies.push_back(anomaly);
    } else if (const auto mildest = std::ranges::min_element(anomalies, {}, &Anomaly::duration_ns);
               mildest->duration_ns < anomaly.duration_ns) {
        *mildest = anomaly;
    }
}

std::vector<FunctionId> CallGraph::path(const Anomaly& anomaly) const {
    if (anomaly.node == kNone) {
        return {anomaly.function};
    }
    std::vector<FunctionId> chain;
    for (NodeId node = anomaly.node; node != kRootNode; node = nodes[node].parent) {
        chain.push_back(nodes[node].function);
    }
    std::ranges::reverse(chain);
    return chain;
}

std::vector<NodeId> CallGraph::children(NodeId parent) const {
    std::vector<NodeId> found;
    for (NodeId node = nodes[parent].first_child; node != kNone; node = nodes[node].next_sibling) {
        found.push_back(node);
    }
    return found;
}

std::vector<Edge> CallGraph::edges() const {
    auto sorted = edges_;
    std::ranges::sort(sorted, {}, [](const Edge& edge) { return std::tuple(edge.caller, edge.callee, edge.async); });
    return sorted;
}

}  // namespace inquest::trace
