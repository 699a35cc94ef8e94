#pragma once

#include <cstdint>

namespace inquest::trace {

// A thread, by its id; or one CPU's software interrupts, which have a stack of their own.
using LaneId = std::uint32_t;
constexpr LaneId kFirstInterruptLane = 4 * 1024 * 1024;

enum class EventKind : std::uint32_t {  // NOLINT(performance-enum-size): as wide as in a trace_record
    enter,                              // value: the function's address
    leave,
    tracepoint,         // value: the tracepoint's place in the selection
    system_call_enter,  // value: its number
    system_call_leave,
    sleep,
    preempt,
    wake,  // value: what it waited for, or zero
    run,
    join,       // the lane belongs to the target from now on
    give,       // value: a token for work that the lane hands to another
    take_work,  // value: that token; the lane works for the target until `release`
    take_rpc,
    take_packet,
    release,  // value: the thread on whose stack the lane ran
    gap,      // events of this lane were lost just before; value: whether it is a thread of the target
    gap_all,  // events of unknown lanes were
};

// What every engine reports, in the order of time. It has no initialisers, so that many are copied as bytes.
struct Event {
    std::uint64_t time_ns;
    std::uint64_t value;
    LaneId lane;
    EventKind kind;
};

}  // namespace inquest::trace
