// The only definition of what the tracer's BPF programs and the command exchange. Valid C and C++.
#pragma once

#include <linux/types.h>

enum {
    // A thread's lane is its id, which is below PID_MAX_LIMIT. One lane for each CPU's interrupts follows.
    TRACE_THREAD_LANES = 4 * 1024 * 1024,
    TRACE_INTERRUPT_LANES = 8192,
    TRACE_MUTED_SLOTS = 1024,
    // Replaced in each copy of the tracepoint program: these kernels give a raw tracepoint no cookie.
    TRACE_TRACEPOINT_PLACEHOLDER = 0x7ace901e,
};

// The first kinds are those of EventKind, in its order.
enum trace_kind {
    TRACE_ENTER,
    TRACE_LEAVE,
    TRACE_TRACEPOINT,
    TRACE_SYSTEM_CALL_ENTER,
    TRACE_SYSTEM_CALL_LEAVE,
    TRACE_SLEEP,
    TRACE_PREEMPT,
    TRACE_WAKE,
    TRACE_RUN,
    TRACE_JOIN,  // value: whether the thread came another way than by fork, so that ftrace has not heard of it
    TRACE_GIVE,
    TRACE_TAKE_WORK,
    TRACE_TAKE_RPC,
    TRACE_TAKE_PACKET,
    TRACE_RELEASE,
    TRACE_GAP,
    TRACE_GAP_ALL,
    TRACE_NAME,  // a trace_name
};

struct trace_record {
    __u64 time_ns;
    __u64 value;
    __u32 lane;
    __u32 kind;
};

struct trace_name {
    struct trace_record record;
    char name[16];
};

// Mapped into the command's memory.
struct trace_state {
    __u64 lost_events;
    __u64 muted[TRACE_MUTED_SLOTS];  // addresses, each in the slot (address >> 4) % TRACE_MUTED_SLOTS
    // The addresses of __per_cpu_offset and __preempt_count, for a kernel whose BTF has no variables. Otherwise zero.
    __u64 per_cpu_offsets;
    __u64 preempt_count;
};

// What the kernel's BTF tells the programs.
enum trace_knowledge { TRACE_KNOWS_CONTEXT = 1, TRACE_KNOWS_RPC_TASKS = 2 };
