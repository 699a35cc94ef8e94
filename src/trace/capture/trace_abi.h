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
    TRACE_LANE_TARGET = 1,
    TRACE_LANE_LOST_EVENTS = 8,
    // Added to the number of a system call that a 32-bit program makes.
    TRACE_32_BIT_CALL = 1024,
    // In the value of a scheduling event: the lane is a kernel thread that the target may wait for.
    TRACE_OF_HELPER = 1,
};

// The first kinds are those of EventKind, in its order.
enum trace_kind {
    TRACE_ENTER,
    TRACE_LEAVE,
    TRACE_TRACEPOINT,
    TRACE_SYSTEM_CALL_ENTER,
    TRACE_SYSTEM_CALL_LEAVE,
    TRACE_SLEEP,  // of the target's own threads, a trace_sleep
    TRACE_PREEMPT,
    TRACE_WAKE,  // of those and of helpers, a trace_wake
    TRACE_RUN,   // value, above its lowest bit: how long the tracer had the CPU just before
    // value: in its lower half, whether the thread came another way than by fork, so that ftrace has not heard of it;
    // in its upper half, its parent
    TRACE_JOIN,
    TRACE_GIVE,
    TRACE_TAKE_WORK,
    TRACE_TAKE_RPC,
    TRACE_TAKE_PACKET,
    TRACE_RELEASE,
    TRACE_GAP,
    TRACE_GAP_ALL,
    TRACE_NAME,    // a trace_name
    TRACE_SAMPLE,  // a trace_sample; value: how many samples of the lane were skipped just before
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

struct trace_peer {
    __u8 address[16];
    __u16 address_bytes;  // zero: not an internet socket
    __u16 port;
    __u16 own_port;
};

struct trace_file {
    __u32 device;
    __u16 mode;  // zero: no such descriptor
    char name[40];
    struct trace_peer peer;
};

// Frames are the innermost first, and end at a zero.
struct trace_sleep {
    struct trace_record record;
    __u64 frames[40];
    struct trace_file file;
};

struct trace_sample {
    struct trace_record record;
    __u64 frames[32];
};

enum trace_origin_kind { TRACE_FROM_NOWHERE, TRACE_FROM_DISK, TRACE_FROM_RPC, TRACE_FROM_NETWORK, TRACE_FROM_TIMER };

struct trace_origin {
    __u32 kind;
    __u32 operation;  // a disk's
    __u64 time_ns;    // when the disk or RPC completed
    __u64 socket;
    char name[64];  // of the disk or the server
    char procedure[24];
};

enum { TRACE_BY_KERNEL_THREAD = 1, TRACE_BY_EXIT = 2, TRACE_BY_SIGNAL = 4, TRACE_BY_SIGCHLD = 8 };

struct trace_wake {
    struct trace_record record;
    __u32 waker;    // zero: an interrupt
    __u32 process;  // the waker's; for an interrupt, the thread that it hit
    __u32 flags;
    char name[16];
    struct trace_peer peer;
    struct trace_origin origin;
    __u64 frames[16];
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
