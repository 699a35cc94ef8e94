// What follow.bpf.c and calls.bpf.h share: the maps, and the way to tell whose code is running.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "trace_abi.h"

enum {
    LANE_TARGET = 1,
    LANE_BORROWED = 2,  // works for the target just now
    LANE_OURS = LANE_TARGET | LANE_BORROWED,
    LANE_STRANGER = 4,  // looked at once, and not wanted
    LANE_LOST_EVENTS = 8,
};

// From include/linux/preempt.h.
enum { SERVING_SOFTIRQ = 0x100, IN_HARDIRQ_OR_NMI = 0xff0000, SAME_ABOVE_DISABLE_COUNT = 0x7f000000 };

struct thread_info {
    union {
        struct {
            __u32 count;
        } preempt;
    };
} __attribute__((preserve_access_index));

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    unsigned int flags;
    int pid;
    int tgid;
    char comm[16];
} __attribute__((preserve_access_index));

// Before 5.14.
struct task_struct___long_state {
    long state;
} __attribute__((preserve_access_index));

struct pcpu_hot {
    int preempt_count;
} __attribute__((preserve_access_index));

// x86 kept the count in pcpu_hot from 6.2 to 6.14, and in a variable of its own before and after.
extern const int __preempt_count __ksym __weak;
extern const struct pcpu_hot pcpu_hot __ksym __weak;
// A kernel that has this also counts how often interrupts are disabled, in the bits where hard interrupts were.
extern const unsigned long local_interrupt_disable_state __ksym __weak;

enum { LANES = TRACE_THREAD_LANES + TRACE_INTERRUPT_LANES, LANES_AN_ENTRY = 8 };

// A byte for each lane makes "is this ours?" one load, for every task of the host. Before 6.0, one entry of an array
// cannot hold them all.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, LANES / LANES_AN_ENTRY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, LANES_AN_ENTRY);
} lanes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct trace_state));
} state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} events SEC(".maps");

struct lane {
    __u8* flags;
    __u32 id;
};

static __always_inline struct trace_state* shared_state(void) {
    return bpf_map_lookup_elem(&state, &(__u32){0});
}

static __always_inline void count_lost_event(void) {
    struct trace_state* shared = shared_state();
    if (shared)
        __sync_fetch_and_add(&shared->lost_events, 1);
}

#ifdef __TARGET_ARCH_x86
static __always_inline bool knows_context(void) {
    const void* count = &pcpu_hot;
    // Or the compiler would join the two addresses with an OR, which the verifier refuses.
    barrier_var(count);
    if (!count)
        count = &__preempt_count;
    barrier_var(count);
    return count;
}

static __always_inline int preempt_count(void) {
    if (&pcpu_hot)
        return ((struct pcpu_hot*)bpf_this_cpu_ptr(&pcpu_hot))->preempt_count;
    if (&__preempt_count)
        return *(int*)bpf_this_cpu_ptr(&__preempt_count);
    const struct trace_state* shared = shared_state();
    __u64 word = 0;
    if (shared && shared->per_cpu_offsets) {
        bpf_probe_read_kernel(&word, sizeof word, (__u64*)shared->per_cpu_offsets + bpf_get_smp_processor_id());
        bpf_probe_read_kernel(&word, sizeof word, (void*)(word + shared->preempt_count));
    }
    return (int)word;
}
#else
static __always_inline bool knows_context(void) {
    return true;
}

static __always_inline int preempt_count(void) {
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
        return bpf_get_current_task_btf()->thread_info.preempt.count;
    const struct task_struct* task = (const void*)bpf_get_current_task();
    return BPF_CORE_READ(task, thread_info.preempt.count);
}
#endif

static __always_inline bool find_lane(struct lane* lane, __u32 id) {
    __u8* entry = bpf_map_lookup_elem(&lanes, &(__u32){id / LANES_AN_ENTRY});
    if (!entry)
        return false;
    lane->flags = entry + id % LANES_AN_ENTRY;
    lane->id = id;
    return true;
}

static __always_inline bool find_thread_lane(struct lane* lane) {
    return find_lane(lane, (__u32)bpf_get_current_pid_tgid());
}

static __always_inline bool find_interrupt_lane(struct lane* lane) {
    return find_lane(lane, TRACE_THREAD_LANES + bpf_get_smp_processor_id());
}

// An interrupt only borrows the stack of the thread that it hits, so it is never that thread's call.
static __always_inline bool running_for_target(struct lane* lane) {
    const int context = preempt_count();
    if (context & (&local_interrupt_disable_state ? SAME_ABOVE_DISABLE_COUNT : IN_HARDIRQ_OR_NMI))
        return false;
    const bool found = context & SERVING_SOFTIRQ ? find_interrupt_lane(lane) : find_thread_lane(lane);
    return found && (*lane->flags & LANE_OURS);
}

static __always_inline bool write_record(const struct lane* lane, enum trace_kind kind, __u64 value) {
    struct trace_record* record = bpf_ringbuf_reserve(&events, sizeof *record, 0);
    if (!record)
        return false;
    *record = (struct trace_record){bpf_ktime_get_ns(), value, lane->id, kind};
    // The reader comes by the clock. Waking it would cost the target far more than the record does.
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return true;
}

static __always_inline bool emit(const struct lane* lane, enum trace_kind kind, __u64 value) {
    if ((*lane->flags & LANE_LOST_EVENTS) && write_record(lane, TRACE_GAP, *lane->flags & LANE_TARGET))
        *lane->flags &= ~LANE_LOST_EVENTS;
    if (!(*lane->flags & LANE_LOST_EVENTS) && write_record(lane, kind, value))
        return true;
    *lane->flags |= LANE_LOST_EVENTS;
    count_lost_event();
    return false;
}

char LICENSE[] SEC("license") = "GPL";
