// Where a wake-up comes from. A disk's completion, an RPC's end, a packet or a timer leaves a note with the interrupt
// or kernel thread that handles it. The note travels with the work that this queues, to whoever wakes the target.
#pragma once

#include "lanes.bpf.h"

enum { TIMER_SOFTIRQ = 1, NET_RX_SOFTIRQ = 3, HRTIMER_SOFTIRQ = 8 };
enum { OF_SOFTIRQ, OF_HARDIRQ };

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, struct trace_origin);
} interrupt_origins SEC(".maps");

// By the id of a kernel thread, or the address of a work item.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct trace_origin);
} carried_origins SEC(".maps");

static __always_inline struct trace_origin* origin_of_interrupt(__u32 level) {
    return bpf_map_lookup_elem(&interrupt_origins, &level);
}

// A program's own thread carries none: it may do anything between a completion and a wake-up.
static __always_inline struct trace_origin* current_origin(bool make) {
    const int context = preempt_count();
    if (is_in_hardirq(context))
        return origin_of_interrupt(OF_HARDIRQ);
    if (context & SERVING_SOFTIRQ)
        return origin_of_interrupt(OF_SOFTIRQ);
    if (!(CURRENT_FIELD(flags) & PF_KTHREAD))
        return NULL;
    const __u64 thread = (__u32)bpf_get_current_pid_tgid();
    struct trace_origin* origin = bpf_map_lookup_elem(&carried_origins, &thread);
    if (origin || !make)
        return origin;
    bpf_map_update_elem(&carried_origins, &thread, &(struct trace_origin){}, BPF_ANY);
    return bpf_map_lookup_elem(&carried_origins, &thread);
}

static __always_inline void begin_interrupt(__u32 level, enum trace_origin_kind kind) {
    struct trace_origin* origin = origin_of_interrupt(level);
    if (origin) {
        origin->kind = kind;
        origin->socket = 0;
    }
}

SEC("raw_tp/softirq_entry")
int BPF_PROG(on_softirq, __u32 vector) {
    const bool is_timer = vector == TIMER_SOFTIRQ || vector == HRTIMER_SOFTIRQ;
    begin_interrupt(OF_SOFTIRQ, is_timer                   ? TRACE_FROM_TIMER
                                : vector == NET_RX_SOFTIRQ ? TRACE_FROM_NETWORK
                                                           : TRACE_FROM_NOWHERE);
    return 0;
}

SEC("raw_tp/irq_handler_entry")
int BPF_PROG(on_hardirq) {
    begin_interrupt(OF_HARDIRQ, TRACE_FROM_NOWHERE);
    return 0;
}

SEC("raw_tp/hrtimer_expire_entry")
int BPF_PROG(on_timer) {
    begin_interrupt(is_in_hardirq(preempt_count()) ? OF_HARDIRQ : OF_SOFTIRQ, TRACE_FROM_TIMER);
    return 0;
}

static __always_inline void note_socket(__u64 socket) {
    const int context = preempt_count();
    struct trace_origin* origin = origin_of_interrupt(OF_SOFTIRQ);
    if (origin && (context & SERVING_SOFTIRQ) && origin->kind != TRACE_FROM_TIMER) {
        origin->kind = TRACE_FROM_NETWORK;
        origin->socket = socket;
    }
}

SEC("raw_tp/tcp_probe")
int BPF_PROG(on_segment, __u64 socket) {
    note_socket(socket);
    return 0;
}

SEC("raw_tp/inet_sock_set_state")
int BPF_PROG(on_socket_state, __u64 socket) {
    note_socket(socket);
    return 0;
}

static __always_inline void note_disk(struct trace_origin* origin, const struct gendisk* disk, __u32 operation) {
    origin->kind = TRACE_FROM_DISK;
    origin->time_ns = bpf_ktime_get_ns();
    origin->operation = operation;
    bpf_core_read_str(origin->name, sizeof origin->name, &disk->disk_name);
}

// In a stack of devices the uppermost completes last, so it is the one that is named.
SEC("raw_tp/block_bio_complete")
int BPF_PROG(on_bio_done, void* queue, const struct bio* bio) {
    struct trace_origin* origin = current_origin(true);
    if (origin) {
        note_disk(origin,
                  bpf_core_field_exists(bio->bi_bdev) ? BPF_CORE_READ(bio, bi_bdev, bd_disk)
                                                      : BPF_CORE_READ((const struct bio___of_disk*)bio, bi_disk),
                  BPF_CORE_READ(bio, bi_opf));
    }
    return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(on_request_done, const struct request* request) {
    const struct request___of_disk* old = (const void*)request;
    struct trace_origin* origin = current_origin(true);
    if (origin) {
        note_disk(origin,
                  bpf_core_field_exists(old->rq_disk) ? BPF_CORE_READ(old, rq_disk) : BPF_CORE_READ(request, q, disk),
                  BPF_CORE_READ(request, cmd_flags));
    }
    return 0;
}

static __always_inline bool knows_rpc_tasks(void) {
    return bpf_core_field_exists(struct rpc_task, tk_flags) && bpf_core_field_exists(struct rpc_task, tk_start) &&
           bpf_core_field_exists(struct rpc_task, u.tk_work);
}

static __always_inline void note_rpc(const struct rpc_task* task) {
    struct trace_origin* origin = current_origin(true);
    if (!origin)
        return;
    origin->kind = TRACE_FROM_RPC;
    origin->time_ns = bpf_ktime_get_ns();
    origin->name[0] = origin->procedure[0] = 0;
    if (bpf_core_field_exists(task->tk_xprt->servername) && bpf_core_field_exists(task->tk_xprt))
        bpf_probe_read_kernel_str(origin->name, sizeof origin->name, BPF_CORE_READ(task, tk_xprt, servername));
    if (bpf_core_field_exists(struct rpc_procinfo, p_name) && bpf_core_field_exists(task->tk_msg.rpc_proc)) {
        bpf_probe_read_kernel_str(origin->procedure, sizeof origin->procedure,
                                  BPF_CORE_READ(task, tk_msg.rpc_proc, p_name));
    }
}

// A thread that makes its own RPC is woken for each step.
SEC("raw_tp/rpc_task_wakeup")
int BPF_PROG(on_rpc_woken, const struct rpc_task* task) {
    if (knows_rpc_tasks() && !(BPF_CORE_READ(task, tk_flags) & RPC_TASK_ASYNC))
        note_rpc(task);
    return 0;
}

SEC("raw_tp/rpc_task_end")
int BPF_PROG(on_rpc_end, const struct rpc_task* task) {
    note_rpc(task);
    return 0;
}

static __always_inline bool is_of_storage(const struct trace_origin* origin) {
    return origin && (origin->kind == TRACE_FROM_DISK || origin->kind == TRACE_FROM_RPC);
}

static __always_inline void pass_origin_to_work(__u64 work) {
    const struct trace_origin* origin = current_origin(false);
    if (is_of_storage(origin))
        bpf_map_update_elem(&carried_origins, &work, origin, BPF_ANY);
}

static __always_inline void take_origin_of_work(__u64 work) {
    const __u64 thread = (__u32)bpf_get_current_pid_tgid();
    const struct trace_origin* given = bpf_map_lookup_elem(&carried_origins, &work);
    struct trace_origin* own = given ? NULL : bpf_map_lookup_elem(&carried_origins, &thread);
    if (given) {
        bpf_map_update_elem(&carried_origins, &thread, given, BPF_ANY);
        bpf_map_delete_elem(&carried_origins, &work);
    } else if (own) {
        own->kind = TRACE_FROM_NOWHERE;
    }
}
