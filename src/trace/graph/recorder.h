#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/graph/call_graph.h"
#include "trace/graph/event.h"
#include "trace/graph/judge.h"
#include "trace/graph/repeats.h"
#include "trace/graph/steps.h"

namespace inquest::trace {

// Rebuilds each lane's stack from events, and enters every finished call in the graph.
class Recorder {
public:
    struct Names {
        std::function<FunctionId(std::uint64_t address)> function_at;  // kNone for one that was not asked for
        std::function<FunctionId(std::uint64_t number)> system_call;
        std::function<FunctionId(std::uint64_t value)> wait;  // for a wake-up's value
        std::vector<FunctionId> tracepoints;
    };

    // With tracepoints, which take no time, system calls are the calls to judge.
    Recorder(CallGraph& graph, Judge& judge, Names names);

    void record(std::span<const Event> events);
    // Counts the calls that are still open.
    void finish(std::uint64_t now_ns);

    // Marks as dropped, and returns, the functions that cost far more to trace than they tell.
    std::vector<FunctionId> drop_hot_functions();

private:
    // What a lane's time went to, other than its own work.
    struct Pauses {
        std::uint64_t waited_ns = 0;
        std::uint64_t runnable_ns = 0;
        std::uint64_t interrupted_ns = 0;  // by work for the target that has a lane of its own
    };
    struct Call {
        FunctionId function = kNone;
        NodeId node = kNone;
        std::uint64_t start_ns = 0;
        std::uint64_t duration_ns = 0;
        std::uint64_t latency_ns = 0;
        std::uint64_t waited_ns = 0;
        bool was_reported = false;
    };
    struct Frame {
        FunctionId function = kNone;
        NodeId node = kNone;
        FunctionId caller = kNone;
        bool async_edge = false;
        std::uint64_t start_ns = 0;
        Pauses before{};
        std::uint64_t children_ns = 0;  // their latencies
        std::uint64_t children_waited_ns = 0;
        std::uint64_t explained_ns = 0;  // by calls inside it that stood out
        std::uint64_t excused_ns = 0;    // by calls inside it that were in a slow mode
        std::uint64_t calls_inside = 0;
        std::uint64_t shape = 0;
        Call slowest_child{};
        Call deepest{};  // the deepest call that took most of slowest_child's time
    };
    struct LongCall {
        Judge::Call call;
        std::uint64_t start_ns = 0;
    };
    struct Lane {
        LaneId id = 0;
        std::vector<Frame> stack{};
        std::vector<LongCall> long_calls{};  // the latest that were long enough to be flagged
        bool borrowed = false;               // then the bottom of the stack is the handoff
        bool is_interrupt = false;
        bool asleep = false;
        std::uint64_t off_since_ns = 0;
        Pauses pauses{};
        Steps steps{};
    };
    struct Address {
        std::uint64_t address = 0;
        FunctionId function = kNone;
    };
    struct Giver {
        FunctionId function = kNone;
        NodeId node = kRootNode;
    };

    void record_on(Lane& lane, const Event& event);
    FunctionId function_at(std::uint64_t address);
    FunctionId function_of(const Event& entry);
    std::size_t record_repeat(Lane& lane, std::span<const Event> events);
    void push(Lane& lane, FunctionId function, std::uint64_t time_ns);
    void leave(Lane& lane, FunctionId function, std::uint64_t time_ns);
    void pop(Lane& lane, std::uint64_t time_ns);
    void judge_call(Lane& lane, Frame& frame, Call call);
    void report(const Lane& lane, const Judge::Call& judged, const Call& blamed);
    void keep_as_usual(const Lane& lane, const Call& call);
    bool is_judged(const Frame& frame, const Frame* outer) const;
    void count(const Lane& lane, const Frame& frame, const Call& call, std::uint64_t runnable_ns);
    std::size_t abandon(Lane& lane, std::size_t keep);
    void leave_system_call(Lane& lane, std::uint64_t time_ns);
    void reschedule(Lane& lane, const Event& event);
    void note_wait(Lane& lane, FunctionId wait, std::uint64_t duration_ns);
    void give(const Lane& lane, std::uint64_t token);
    void take(const Event& event);
    void release(Lane& lane, std::uint64_t time_ns);
    void interrupt(LaneId host, std::uint64_t duration_ns);

    CallGraph& graph_;
    Judge& judge_;
    Names names_;
    Repeats repeats_;
    std::array<FunctionId, 3> handoffs_{};
    FunctionId cpu_wait_;
    std::unordered_map<std::uint64_t, FunctionId> addresses_;
    std::vector<Address> recent_addresses_;
    std::unordered_map<LaneId, Lane> lanes_;
    // Two generations: when the newer is full the older is forgotten, with the tokens that nobody took.
    std::unordered_map<std::uint64_t, Giver> givers_;
    std::unordered_map<std::uint64_t, Giver> older_givers_;
};

}  // namespace inquest::trace
