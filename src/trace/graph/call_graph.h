#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/graph/event.h"
#include "trace/graph/latencies.h"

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
    root,
};

struct Times {
    std::uint64_t calls = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t self_ns = 0;    // outside the traced functions that it called
    std::uint64_t waited_ns = 0;  // asleep; a part of total_ns
    std::uint64_t anomalies = 0;
};

struct Function {
    std::string name;
    std::string subsystem;
    Role role = Role::function;
    Times times{};
    std::uint64_t async_calls = 0;
    std::uint64_t longest_ns = 0;
    Latencies latencies{};
    bool is_scheduler = false;
    bool calls_others = false;
    bool is_entry = false;  // was seen with no traced caller
    bool dropped = false;   // its figures stop where it was dropped
};

// A function as reached by one chain of callers. Children come after their parent, in the order of their first call.
struct CallNode {
    FunctionId function = kNone;
    NodeId parent = kNone;
    NodeId first_child = kNone;
    NodeId next_sibling = kNone;
    Times times{};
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
    void add_to_edge(const Edge& calls);
    void add_anomaly(const Anomaly& anomaly);
    void add_span(const Span& span);

    // Outermost first, without the root.
    std::vector<FunctionId> path(const Anomaly& anomaly) const;
    std::vector<NodeId> children(NodeId parent) const;
    std::vector<Edge> edges() const;
    // For each node, the larger of its own time and its heaviest descendant's: handed-off work may outlast its giver.
    std::vector<std::uint64_t> weights_ns() const;

    std::vector<Function> functions;
    std::vector<CallNode> nodes;
    std::vector<Anomaly> anomalies;
    std::vector<Span> spans;
    std::vector<Span> unfinished;  // the innermost call of each thread that was still in one at the end

    std::uint64_t anomaly_count = 0;
    std::uint64_t missed_exits = 0;
    std::uint64_t calls_outside_tree = 0;
    std::uint64_t calls_outside_edges = 0;
    std::uint64_t calls_outside_timeline = 0;
    std::uint64_t runnable_ns = 0;  // spent waiting for a CPU

private:
    std::unordered_map<std::uint64_t, Edge> edges_;
};

}  // namespace inquest::trace
