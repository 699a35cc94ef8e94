#include "trace/graph/call_graph.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace inquest::trace {

CallGraph::CallGraph() {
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
    NodeId* link = &all[parent].first_child;
    for (; *link != kNone; link = &all[*link].next_sibling) {
        if (all[*link].function == function) {
            return *link;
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

void CallGraph::add_to_edge(const Edge& calls) {
    const auto key =
        (std::uint64_t{calls.caller} << 32U) | (std::uint64_t{calls.callee} << 1U) | (calls.async ? 1U : 0U);
    auto found = edges_.find(key);
    if (found == edges_.end()) {
        if (edges_.size() >= kMostEdges) {
            calls_outside_edges += calls.calls;
            return;
        }
        found = edges_.emplace(key, Edge{.caller = calls.caller, .callee = calls.callee, .async = calls.async}).first;
    }
    Edge& edge = found->second;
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

void CallGraph::add_span(const Span& span) {
    constexpr std::uint64_t kLongNs = 1'000'000;
    if (spans.size() < kMostSpans + (span.duration_ns >= kLongNs ? kMostLongSpans : 0)) {
        spans.push_back(span);
    } else {
        ++calls_outside_timeline;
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
    std::vector<Edge> sorted;
    sorted.reserve(edges_.size());
    for (const auto& [key, edge] : edges_) {
        sorted.push_back(edge);
    }
    std::ranges::sort(sorted, {}, [](const Edge& edge) { return std::tuple(edge.caller, edge.callee, edge.async); });
    return sorted;
}

std::vector<std::uint64_t> CallGraph::weights_ns() const {
    std::vector<std::uint64_t> weights(nodes.size());
    for (auto node = nodes.size() - 1; node != kRootNode; --node) {
        const CallNode& call = nodes[node];
        // Never zero for a call that happened, however short. Time in a system call counts only through what
        // was traced in it: a shell's wait4 would outweigh everything else.
        const Role role = functions[call.function].role;
        if (call.times.calls != 0 && (role == Role::function || role == Role::tracepoint)) {
            weights[node] = std::max({weights[node], call.times.total_ns, call.times.calls});
        } else if (call.times.anomalies != 0) {
            weights[node] = std::max(weights[node], call.times.total_ns);
        }
        weights[call.parent] = std::max(weights[call.parent], weights[node]);
    }
    return weights;
}

}  // namespace inquest::trace
