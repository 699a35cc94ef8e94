// What follow.bpf.c and calls.bpf.c share: the maps, and the way to tell whose code is running.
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
enum { SERVING_SOFTIRQ = 0x100, IN_HARDIRQ_OR_NMI = 0xff0000 };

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

struct pcpu_hot {
    int preempt_count;
} __attribute__((preserve_access_index));

// x86 kept the count in pcpu_hot from 6.2 to 6.14, and in a variable of its own before and after.
extern const int __preempt_count __ksym __weak;
extern const struct pcpu_hot pcpu_hot __ksym __weak;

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
    struct trace_state* all;
    __u8* flags;
    __u32 id;
};

static __always_inline int preempt_count(void) {
#ifdef __TARGET_ARCH_x86
    if (&pcpu_hot)
        return ((struct pcpu_hot*)bpf_this_cpu_ptr(&pcpu_hot))->preempt_count;
    if (&__preempt_count)
        return *(int*)bpf_this_cpu_ptr(&__preempt_count);
    return 0;
#else
    return bpf_get_current_task_btf()->thread_info.preempt.count;
#endif
}

static __always_inline bool find_lane(struct lane* lane, __u64 id) {
    const __u32 only = 0;
    lane->all = bpf_map_lookup_elem(&state, &only);
    // Keeps the compiler from checking one copy of the index and using another.
    barrier_var(id);
    if (!lane->all || id >= sizeof lane->all->lanes)
        return false;
    lane->flags = &lane->all->lanes[id];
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
    if (context & IN_HARDIRQ_OR_NMI)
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
    __sync_fetch_and_add(&lane->all->lost_events, 1);
    return false;
}

char LICENSE[] SEC("license") = "GPL";
