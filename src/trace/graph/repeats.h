#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "trace/graph/call_graph.h"
#include "trace/graph/event.h"
#include "trace/graph/judge.h"

namespace inquest::trace {

// Most calls are quick, and make the same calls in the same order as earlier ones did. This sums such calls without
// building a stack. The figures are the same as the recorder's own.
class Repeats {
public:
    // `function_of` is given an event that begins a call.
    Repeats(CallGraph& graph, Judge& judge, std::function<FunctionId(const Event&)> function_of)
        : graph_(graph), judge_(judge), function_of_(std::move(function_of)) {}

    // `events` begin with the entry of a call at `node`, in one of the target's own threads. Returns how many of them
    // the call took up, or zero if it is no repeat.
    std::size_t record(NodeId node, std::span<const Event> events);
    // Hands the sums to the graph and the judge.
    void flush();
    // For when a function has been dropped.
    void forget();

private:
    static constexpr std::uint64_t kLongestNs = 500'000;

    struct Call {
        FunctionId function = kNone;
        NodeId node = kNone;
        std::uint32_t entry = 0;  // places among the events
        std::uint32_t exit = 0;
        std::uint32_t depth = 0;
        bool is_recursive = false;
        bool is_judged = false;
        std::uint64_t shape = 0;

        std::uint64_t total_ns = 0;
        std::uint64_t longest_ns = 0;
        std::array<std::uint32_t, Latencies::bucket_of(kLongestNs) + 1> buckets{};
    };
    struct Pattern {
        std::vector<Event> events;
        std::vector<Call> calls;  // in the order of their exits
        std::uint64_t repeats = 0;
    };
    struct Place {
        std::vector<std::unique_ptr<Pattern>> patterns;
        // Counts of the node's calls.
        std::uint64_t next_try = 0;
        std::uint64_t next_example = 0;
    };

    bool fits(const Pattern& pattern, std::span<const Event> events) const;
    void try_to_learn(Place& place, NodeId node, std::span<const Event> events);
    bool read_pattern(NodeId node, std::span<const Event> events, Pattern& pattern);
    bool describe(Call& call) const;
    void count(Pattern& pattern, const Event* events);
    void hand_over(Call& call, std::uint64_t repeats, std::uint64_t self_ns);

    CallGraph& graph_;
    Judge& judge_;
    std::function<FunctionId(const Event&)> function_of_;
    std::vector<Place> places_;  // by node
    std::vector<Pattern*> with_sums_;
    std::size_t kept_calls_ = 0;
};

}  // namespace inquest::trace
