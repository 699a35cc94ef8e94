// What follow.bpf.c and calls.bpf.h share: the maps, and the way to tell whose code is running.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "kernel_types.bpf.h"
#include "trace_abi.h"

enum {
    LANE_TARGET = TRACE_LANE_TARGET,
    LANE_BORROWED = 2,  // works for the target just now
    LANE_OURS = LANE_TARGET | LANE_BORROWED,
    LANE_STRANGER = 4,  // looked at once, and not wanted
    LANE_LOST_EVENTS = TRACE_LANE_LOST_EVENTS,
    LANE_HELPER = 16,  // a kernel thread that the target may wait for
    LANE_TRACER = 32,
};

// From include/linux/preempt.h.
enum { SERVING_SOFTIRQ = 0x100, IN_HARDIRQ_OR_NMI = 0xff0000, SAME_ABOVE_DISABLE_COUNT = 0x7f000000 };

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
    __uint(map_flags, BPF_F_MMAPABLE);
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

// The calls of the thread that has the CPU. They enter the buffer together, before any other record of that thread:
// the buffer's lock costs more than all else that a call's program does.
enum { BATCH_RECORDS = 128 };

struct batch {
    // Whom the CPU was last given to. A thread that gives it up makes some more calls, which nothing would flush.
    __u32 running;
    __u32 open_for;  // that lane, once it is known to be the target's and to have lost nothing; or zero
    __u32 count;
    __u32 users;  // programs that may be preempted while they use it
    struct trace_record records[BATCH_RECORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct batch));
} batches SEC(".maps");

struct lane {
    __u8* flags;
    __u32 id;
};

static __always_inline struct trace_state* shared_state(void) {
    return bpf_map_lookup_elem(&state, &(__u32){0});
}

static __always_inline void count_lost_events(__u64 count) {
    struct trace_state* shared = shared_state();
    if (shared)
        __sync_fetch_and_add(&shared->lost_events, count);
}

static __always_inline struct batch* batch_of_cpu(void) {
    return bpf_map_lookup_elem(&batches, &(__u32){0});
}

#define CURRENT_FIELD(field)                                                     \
    (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf) \
         ? bpf_get_current_task_btf()->field                                     \
         : BPF_CORE_READ((const struct task_struct*)bpf_get_current_task(), field))

#ifdef __TARGET_ARCH_x86
static __always_inline bool is_in_32_bit_call(void) {
    enum { TS_COMPAT = 2 };
    return CURRENT_FIELD(thread_info.status) & TS_COMPAT;
}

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
static __always_inline bool is_in_32_bit_call(void) {
    enum { TIF_32BIT = 22 };
    return CURRENT_FIELD(thread_info.flags) & (1 << TIF_32BIT);
}

static __always_inline bool knows_context(void) {
    return true;
}

static __always_inline int preempt_count(void) {
    return CURRENT_FIELD(thread_info.preempt.count);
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

static __always_inline bool is_in_hardirq(int context) {
    return context & (&local_interrupt_disable_state ? SAME_ABOVE_DISABLE_COUNT : IN_HARDIRQ_OR_NMI);
}

static __always_inline bool is_in_interrupt(void) {
    const int context = preempt_count();
    return is_in_hardirq(context) || (context & SERVING_SOFTIRQ);
}

// An interrupt only borrows the stack of the thread that it hits, so it is never that thread's call.
static __always_inline bool running_for_target(struct lane* lane) {
    const int context = preempt_count();
    if (is_in_hardirq(context))
        return false;
    const bool found = context & SERVING_SOFTIRQ ? find_interrupt_lane(lane) : find_thread_lane(lane);
    return found && (*lane->flags & LANE_OURS);
}

// `size` is that of a structure that begins with a trace_record.
static __always_inline void* reserve(const struct lane* lane, enum trace_kind kind, __u64 value, __u64 size) {
    struct trace_record* record = bpf_ringbuf_reserve(&events, size, 0);
    if (record)
        *record = (struct trace_record){bpf_ktime_get_ns(), value, lane->id, kind};
    return record;
}

// The reader comes by the clock. Waking it would cost the target far more than the record does.
static __always_inline void submit(void* record) {
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline bool write_record(const struct lane* lane, enum trace_kind kind, __u64 value) {
    struct trace_record* record = reserve(lane, kind, value, sizeof *record);
    if (!record)
        return false;
    submit(record);
    return true;
}

static __always_inline void lose(const struct lane* lane, volatile struct batch* batch, __u64 count) {
    *lane->flags |= LANE_LOST_EVENTS;
    if (batch)
        batch->open_for = 0;
    count_lost_events(count);
}

static __always_inline bool add_to_batch(struct batch* batch, __u32 lane, enum trace_kind kind, __u64 value) {
    __u64 count = batch->count;
    barrier_var(count);
    if (count >= BATCH_RECORDS)
        return false;
    batch->count = count + 1;
    batch->records[count] = (struct trace_record){bpf_ktime_get_ns(), value, lane, kind};
    return true;
}

static __always_inline void flush(const struct lane* lane, volatile struct batch* batch) {
    if (!batch || !batch->count || batch->records[0].lane != lane->id || batch->users)
        return;
    __sync_fetch_and_add(&batch->users, 1);
    __u64 count = batch->count;
    barrier_var(count);
    if (count <= BATCH_RECORDS && batch->count && batch->records[0].lane == lane->id) {
        if (bpf_ringbuf_output(&events, (void*)batch->records, count * sizeof *batch->records, BPF_RB_NO_WAKEUP)) {
            lose(lane, batch, count);
        }
        batch->count = 0;
    }
    __sync_fetch_and_add(&batch->users, -1);
}

// For the lane that is running. If records are lost, the next one follows a gap.
static __always_inline void* reserve_in_order(const struct lane* lane, enum trace_kind kind, __u64 value, __u64 size) {
    struct batch* batch = batch_of_cpu();
    flush(lane, batch);
    if ((*lane->flags & LANE_LOST_EVENTS) && write_record(lane, TRACE_GAP, *lane->flags & LANE_TARGET))
        *lane->flags &= ~LANE_LOST_EVENTS;
    void* record = *lane->flags & LANE_LOST_EVENTS ? NULL : reserve(lane, kind, value, size);
    if (!record)
        lose(lane, batch, 1);
    return record;
}

static __always_inline bool emit(const struct lane* lane, enum trace_kind kind, __u64 value) {
    struct trace_record* record = reserve_in_order(lane, kind, value, sizeof *record);
    if (!record)
        return false;
    submit(record);
    return true;
}

// For a program that may be preempted.
static __always_inline void emit_batched(const struct lane* lane, enum trace_kind kind, __u64 value, bool is_last) {
    struct batch* batch = batch_of_cpu();
    bool is_added = false;
    if (batch && batch->open_for) {
        const volatile struct batch* now = batch;
        __sync_fetch_and_add(&batch->users, 1);
        is_added = now->users == 1 && now->open_for == lane->id && add_to_batch(batch, lane->id, kind, value);
        __sync_fetch_and_add(&batch->users, -1);
    }
    // A switch that preempted this has closed the batch, but could not flush it.
    if (!is_added)
        emit(lane, kind, value);
    else if (is_last || !((volatile struct batch*)batch)->open_for)
        flush(lane, batch);
}

char LICENSE[] SEC("license") = "GPL";
