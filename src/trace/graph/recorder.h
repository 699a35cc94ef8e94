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

namespace inquest::trace {

// Rebuilds each lane's stack from events, and enters every finished call in the graph.
class Recorder {
public:
    struct Names {
        std::function<FunctionId(std::uint64_t address)> function_at;  // kNone for one that was not asked for
        std::function<FunctionId(std::uint64_t number)> system_call;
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
    struct Frame {
        FunctionId function = kNone;
        NodeId node = kNone;
        FunctionId caller = kNone;
        bool async_edge = false;
        std::uint64_t start_ns = 0;
        std::uint64_t waited_before_ns = 0;
        std::uint64_t runnable_before_ns = 0;
        std::uint64_t children_ns = 0;
        std::uint64_t explained_ns = 0;  // by calls inside it that stood out
        std::uint64_t excused_ns = 0;    // by calls inside it that were in a slow mode
        std::uint64_t calls_inside = 0;
        std::uint64_t shape = 0;
        Anomaly slowest_child{};
        Anomaly deepest{};  // the deepest call that took most of slowest_child's time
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
        std::uint64_t waited_ns = 0;
        std::uint64_t runnable_ns = 0;
    };
    struct Giver {
        FunctionId function = kNone;
        NodeId node = kRootNode;
    };

    void record_on(Lane& lane, const Event& event);
    FunctionId function_at(std::uint64_t address);
    void push(Lane& lane, FunctionId function, std::uint64_t time_ns);
    void leave(Lane& lane, FunctionId function, std::uint64_t time_ns);
    void pop(Lane& lane, std::uint64_t time_ns);
    void judge_call(Lane& lane, Frame& frame, const Anomaly& call);
    void report(const Lane& lane, const Judge::Call& judged, Anomaly suspect);
    bool is_judged(const Frame& frame, const Frame* outer) const;
    void count(const Lane& lane, const Frame& frame, std::uint64_t duration_ns);
    std::size_t abandon(Lane& lane, std::size_t keep);
    void leave_system_call(Lane& lane, std::uint64_t time_ns);
    void reschedule(Lane& lane, const Event& event);
    void give(const Lane& lane, std::uint64_t token);
    void take(const Event& event);
    void release(Lane& lane, std::uint64_t time_ns);

    CallGraph& graph_;
    Judge& judge_;
    Names names_;
    std::array<FunctionId, 3> handoffs_{};
    std::unordered_map<std::uint64_t, FunctionId> addresses_;
    std::unordered_map<LaneId, Lane> lanes_;
    // Two generations: when the newer is full the older is forgotten, with the tokens that nobody took.
    std::unordered_map<std::uint64_t, Giver> givers_;
    std::unordered_map<std::uint64_t, Giver> older_givers_;
};

}  // namespace inquest::trace
