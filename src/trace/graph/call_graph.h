#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/graph/event.h"
#include "trace/graph/latencies.h"
#include "trace/graph/timeline.h"

namespace inquest::trace {

using FunctionId = std::uint32_t;
using NodeId = std::uint32_t;

constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();
constexpr NodeId kRootNode = 0;

enum class Role : std::uint8_t {
    function,
    tracepoint,
    system_call,
    handoff,  // stands for the worker, RPC task or interrupt that took work over
    wait,     // stands for what a sleep was for; its subsystem is the kind, such as "disk"
    root,
};

struct Times {
    std::uint64_t calls = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t self_ns = 0;         // outside the traced functions that it called, and not waiting for a CPU
    std::uint64_t waited_ns = 0;       // asleep; a part of total_ns
    std::uint64_t runnable_ns = 0;     // waiting for a CPU; another part
    std::uint64_t self_waited_ns = 0;  // a part of self_ns
    std::uint64_t anomalies = 0;
};

struct Function {
    std::string name;
    std::string subsystem;
    Role role = Role::function;
    Times times{};
    std::uint64_t async_calls = 0;
    std::uint64_t longest_ns = 0;  // this and the latencies leave out waits for a CPU
    Latencies latencies{};
    Timeline usual_call{};
    std::uint64_t next_usual_call = 0;  // the count of calls at which a newer one is looked for
    NodeId last_node = kRootNode;       // where it was called last
    bool is_scheduler = false;
    bool calls_others = false;
    bool is_entry = false;  // was seen with no traced caller
    bool dropped = false;   // its figures stop where it was dropped
};

// What a call of it adds to its caller's shape. Every delay sleeps, so sleeping must not make it look like another way
// through the code.
inline std::uint64_t shape_bit(FunctionId id, const Function& function) {
    return function.is_scheduler ? 0 : std::uint64_t{1} << ((id * 0x9E3779B97F4A7C15ULL) >> 58U);
}

// A function as reached by one chain of callers. Children come after their parent, in the order of their first call.
struct CallNode {
    FunctionId function = kNone;
    NodeId parent = kNone;
    NodeId first_child = kNone;
    NodeId next_sibling = kNone;
    Times times{};
    std::uint32_t edge = kNone;  // the one that its last call was counted in
};

struct Edge {
    FunctionId caller = kNone;
    FunctionId callee = kNone;
    bool async = false;  // the caller handed work on, and the callee did it
    std::uint64_t calls = 0;
    std::uint64_t async_calls = 0;  // made outside the target's own threads
    std::uint64_t total_ns = 0;
};

struct Anomaly {
    FunctionId function = kNone;  // the deepest call that explains the delay
    NodeId node = kNone;
    LaneId lane = 0;
    std::uint64_t start_ns = 0;
    std::uint64_t duration_ns = 0;
    std::uint64_t waited_ns = 0;
    std::uint64_t ran_ns = 0;
    std::uint64_t usual_ns = 0;
    FunctionId usual_of = kNone;    // the function, or its caller if it has no history of its own
    FunctionId waited_for = kNone;  // its longest sleep, if that is known
    FunctionId judged = kNone;      // the call that stood out, which the timeline shows
    Timeline timeline{};

    std::uint64_t latency_ns() const { return waited_ns + ran_ns; }
    bool waited() const { return waited_ns > ran_ns; }
};

struct Span {
    std::uint64_t start_ns = 0;
    std::uint64_t duration_ns = 0;
    FunctionId function = kNone;
    LaneId lane = 0;
};

// Everything that one run learned. Each part has a limit, so a run may last for days.
class CallGraph {
public:
    static constexpr std::size_t kMostNodes = 100'000;
    static constexpr std::size_t kMostEdges = 200'000;
    static constexpr std::size_t kMostAnomalies = 10'000;
    static constexpr std::size_t kMostSpans = 100'000;
    static constexpr std::size_t kMostLongSpans = 20'000;

    CallGraph();

    FunctionId add_function(std::string name, std::string subsystem, Role role);
    // kNone once the tree is full, and below any such call.
    NodeId child(NodeId parent, FunctionId function);
    // `node` is where the calls were made.
    void add_to_edge(const Edge& calls, NodeId node);
    Edge& edge_at(NodeId node) { return edges_[nodes[node].edge]; }
    void add_anomaly(const Anomaly& anomaly);
    void add_span(const Span& span) {
        constexpr std::uint64_t kLongNs = 1'000'000;
        if (!keeps_spans) {
            return;
        }
        if (spans.size() < kMostSpans + (span.duration_ns >= kLongNs ? kMostLongSpans : 0)) {
            spans.push_back(span);
        } else {
            ++calls_outside_timeline;
        }
    }

    // Outermost first, without the root.
    std::vector<FunctionId> path(const Anomaly& anomaly) const;
    std::vector<NodeId> children(NodeId parent) const;
    std::vector<Edge> edges() const;

    std::vector<Function> functions;
    std::vector<CallNode> nodes;
    std::vector<Anomaly> anomalies;
    bool keeps_spans = true;
    std::vector<Span> spans;
    std::vector<Span> unfinished;  // the innermost call of each thread that was still in one at the end

    std::uint64_t anomaly_count = 0;
    std::uint64_t missed_exits = 0;
    std::uint64_t calls_outside_tree = 0;
    std::uint64_t calls_outside_edges = 0;
    std::uint64_t calls_outside_timeline = 0;
    std::uint64_t runnable_ns = 0;  // spent waiting for a CPU

private:
    std::vector<Edge> edges_;
    std::unordered_map<std::uint64_t, std::uint32_t> edge_places_;
};

}  // namespace inquest::trace
