// Keeps track of which threads and interrupts work for the target, and of when they sleep. Every engine uses it.
#include "bpf/standby.bpf.h"
#include "waits.bpf.h"

// A command is followed from its execve on: what comes before is our own code. Otherwise -1.
const volatile long first_system_call = -1;
const volatile __u8 by_cgroup;
// Otherwise only the account of the time is kept.
const volatile __u8 traces_calls;
const volatile __u32 own_pid;
// Zero in the host's own pid namespace.
const volatile __u64 pid_namespace_device;
const volatile __u64 pid_namespace_inode;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} wanted_pids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} wanted_cgroup SEC(".maps");

// An asynchronous RPC runs as one work item many times over, queued by whoever wakes it. It stays with whoever began
// it.
struct handoff {
    __u64 rpc_start_address;  // zero for other work
    __s64 rpc_start;          // tells the RPC from whatever has its memory later
    __u64 ours;
};

// By the address of the work item or packet. An LRU, because cancelled work and dropped packets are never taken.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, struct handoff);
} handoffs SEC(".maps");

static __always_inline void emit_name(const struct lane* lane, const struct task_struct* task) {
    struct trace_name named = {.record = {.lane = lane->id, .kind = TRACE_NAME}};
    bpf_core_read_str(named.name, sizeof named.name, &task->comm);
    bpf_ringbuf_output(&events, &named, sizeof named, BPF_RB_NO_WAKEUP);
}

static __always_inline __u32 current_pid_as_we_see_it(void) {
    if (!pid_namespace_inode)
        return bpf_get_current_pid_tgid() >> 32;
    struct bpf_pidns_info seen = {};
    bpf_get_ns_current_pid_tgid(pid_namespace_device, pid_namespace_inode, &seen, sizeof seen);
    return seen.tgid;
}

static __always_inline void give_batch_to(const struct lane* lane) {
    struct batch* batch = batch_of_cpu();
    if (batch) {
        batch->running = lane->id;
        batch->open_for = 0;
    }
}

// Threads that were there before us are recognised when they first show themselves.
static __always_inline bool is_or_becomes_ours(const struct lane* lane, long system_call) {
    if (*lane->flags & (LANE_OURS | LANE_STRANGER))
        return *lane->flags & LANE_OURS;
    const __u32 pid = current_pid_as_we_see_it();
    if (pid == own_pid) {
        *lane->flags = LANE_STRANGER | LANE_TRACER;
        return false;
    }
    if (by_cgroup) {
        if (bpf_current_task_under_cgroup(&wanted_cgroup, 0) != 1 || !lane->id)
            return false;
    } else {
        if (!bpf_map_lookup_elem(&wanted_pids, &pid)) {
            *lane->flags |= LANE_STRANGER;
            return false;
        }
        if (first_system_call >= 0 && system_call != first_system_call)
            return false;
    }
    *lane->flags = LANE_TARGET;
    give_batch_to(lane);
    emit(lane, TRACE_JOIN, true);
    emit_name(lane, (const void*)bpf_get_current_task());
    return true;
}

static __always_inline void release(const struct lane* lane) {
    emit(lane, TRACE_RELEASE, (__u32)bpf_get_current_pid_tgid());
    *lane->flags = 0;
}

PROGRAM_WITH_STANDBYS(on_system_call, "raw_tp/sys_enter") {
    const long number = (long)arguments[1];
    struct lane lane;
    if (find_thread_lane(&lane) && is_or_becomes_ours(&lane, number) && traces_calls) {
        const __u64 known = (__u64)number < TRACE_32_BIT_CALL ? number : TRACE_32_BIT_CALL - 1;
        emit_batched(&lane, TRACE_SYSTEM_CALL_ENTER, known + (is_in_32_bit_call() ? TRACE_32_BIT_CALL : 0), false);
    }
}

PROGRAM_WITH_STANDBYS(on_system_call_end, "raw_tp/sys_exit") {
    struct lane lane;
    if (find_thread_lane(&lane) && (*lane.flags & LANE_OURS))
        emit_batched(&lane, TRACE_SYSTEM_CALL_LEAVE, 0, true);
}

// Unlike sched_process_fork, this also fires for io_uring's workers.
PROGRAM_WITH_STANDBYS(on_new_task, "tp_btf/task_newtask") {
    const struct task_struct* task = (void*)arguments[0];
    struct lane parent;
    struct lane child;
    if (!find_thread_lane(&parent) || !find_lane(&child, (__u32)task->pid))
        return;
    *child.flags = *parent.flags & LANE_TARGET;
    if (*child.flags) {
        emit(&child, TRACE_JOIN, (__u64)parent.id << 32 | ((task->flags & PF_IO_WORKER) != 0));
        emit_name(&child, task);
    }
}

// A thread that calls execve takes over its leader's id.
PROGRAM_WITH_STANDBYS(on_exec, "tp_btf/sched_process_exec") {
    const struct task_struct* task = (void*)arguments[0];
    const __u32 old_id = arguments[1];
    struct lane before;
    struct lane after;
    if (!find_lane(&before, old_id) || !find_thread_lane(&after) || !(*before.flags & LANE_TARGET))
        return;
    if (before.id != after.id) {
        *after.flags = LANE_TARGET;
        emit(&after, TRACE_JOIN, (__u64)before.id << 32 | true);
        release(&before);
    }
    emit_name(&after, task);
}

// Returns how long the tracer has just had this CPU.
static __always_inline __u64 time_tracer(const struct lane* previous, const struct lane* next) {
    struct cpu* cpu = this_cpu();
    if (!cpu)
        return 0;
    cpu->sampled_lane = 0;
    if (!((*previous->flags | *next->flags) & LANE_TRACER))
        return 0;
    const __u64 since_ns = cpu->tracer_since_ns;
    cpu->tracer_since_ns = bpf_ktime_get_ns();
    return (*previous->flags & LANE_TRACER) && since_ns ? cpu->tracer_since_ns - since_ns : 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* previous, struct task_struct* next) {
    struct lane from;
    struct lane to;
    if (!find_lane(&from, (__u32)previous->pid) || !find_lane(&to, (__u32)next->pid))
        return 0;
    const enum trace_kind kind = preempted || !state_of(previous) ? TRACE_PREEMPT : TRACE_SLEEP;
    if (!is_or_becomes_ours(&from, -1)) {
        if (*from.flags & LANE_HELPER)
            emit(&from, kind, TRACE_OF_HELPER);
    } else if (state_of(previous) & TASK_DEAD) {
        // Files are closed after sched_process_exit, so a thread ends only here.
        release(&from);
    } else if (kind == TRACE_SLEEP && (*from.flags & LANE_TARGET)) {
        emit_sleep(ctx, &from, previous);
    } else {
        emit(&from, kind, 0);
    }
    give_batch_to(&to);
    // This program's own helpers may be traced, and have added to it.
    flush(&from, batch_of_cpu());
    const __u64 tracer_ns = time_tracer(&from, &to);
    if (*to.flags & (LANE_OURS | LANE_HELPER))
        emit(&to, TRACE_RUN, tracer_ns << 1 | (*to.flags & LANE_HELPER ? TRACE_OF_HELPER : 0));
    return 0;
}

static __always_inline bool is_live_rpc(const struct handoff* handoff) {
    __s64 start = 0;
    return handoff->rpc_start_address &&
           !bpf_probe_read_kernel(&start, sizeof start, (void*)handoff->rpc_start_address) &&
           start == handoff->rpc_start;
}

static __always_inline void give(const struct lane* lane, __u64 token, const struct handoff* handoff) {
    if (bpf_map_update_elem(&handoffs, &token, handoff, BPF_ANY))
        count_lost_events(1);
    else
        emit(lane, TRACE_GIVE, token);
}

static __always_inline void take(const struct lane* lane, enum trace_kind kind, __u64 token) {
    *lane->flags = LANE_BORROWED;
    if (!emit(lane, kind, token))
        *lane->flags = 0;
}

SEC("raw_tp/workqueue_queue_work")
int BPF_PROG(on_work_queued, int cpu, void* queue, __u64 item) {
    const __u64 work = item;
    pass_origin_to_work(work);
    if (!traces_calls)
        return 0;
    const struct handoff* known = bpf_map_lookup_elem(&handoffs, &work);
    if (known && is_live_rpc(known))
        return 0;
    // Work that a packet causes, such as reading an RPC connection, serves everyone who shares the socket.
    struct lane lane;
    if (running_for_target(&lane) && lane.id < TRACE_THREAD_LANES)
        give(&lane, work, &(struct handoff){.ours = true});
    else if (known)
        bpf_map_delete_elem(&handoffs, &work);
    return 0;
}

PROGRAM_WITH_STANDBYS(on_work_start, "raw_tp/workqueue_execute_start") {
    const __u64 work = arguments[0];
    take_origin_of_work(work);
    const struct handoff* handoff = bpf_map_lookup_elem(&handoffs, &work);
    struct lane lane;
    if (!handoff || !handoff->ours || !find_thread_lane(&lane) || (*lane.flags & LANE_TARGET))
        return;
    if (handoff->rpc_start_address) {
        take(&lane, TRACE_TAKE_RPC, work);
    } else {
        take(&lane, TRACE_TAKE_WORK, work);
        bpf_map_delete_elem(&handoffs, &work);
    }
    emit_name(&lane, (const void*)bpf_get_current_task());
}

PROGRAM_WITH_STANDBYS(on_work_end, "raw_tp/workqueue_execute_end") {
    struct lane lane;
    if (find_thread_lane(&lane) && (*lane.flags & LANE_BORROWED))
        release(&lane);
}

// Strangers' RPCs are entered too: the target wakes them whenever it unlocks a shared connection.
PROGRAM_WITH_STANDBYS(on_rpc_begin, "raw_tp/rpc_task_begin") {
    const struct rpc_task* task = (void*)arguments[0];
    if (!knows_rpc_tasks() || !(BPF_CORE_READ(task, tk_flags) & RPC_TASK_ASYNC))
        return;
    const __u64 work = (__u64)&task->u.tk_work;
    struct handoff handoff = {.rpc_start_address = (__u64)&task->tk_start, .rpc_start = BPF_CORE_READ(task, tk_start)};
    struct lane lane;
    if (running_for_target(&lane)) {
        handoff.ours = true;
        give(&lane, work, &handoff);
    } else {
        bpf_map_update_elem(&handoffs, &work, &handoff, BPF_ANY);
    }
}

// Loopback and veth queue a packet for a software interrupt, which then runs the whole way up to the receiver.
SEC("raw_tp/netif_rx")
int BPF_PROG(on_packet_queued, __u64 buffer) {
    const __u64 packet = buffer;
    struct lane lane;
    if (running_for_target(&lane))
        give(&lane, packet, &(struct handoff){.ours = true});
    else if (bpf_map_lookup_elem(&handoffs, &packet))
        bpf_map_delete_elem(&handoffs, &packet);
    return 0;
}

SEC("raw_tp/netif_receive_skb")
int BPF_PROG(on_packet_received, __u64 buffer) {
    const __u64 packet = buffer;
    struct lane lane;
    if (!(preempt_count() & SERVING_SOFTIRQ) || !find_interrupt_lane(&lane))
        return 0;
    if (*lane.flags & LANE_BORROWED)
        release(&lane);
    if (bpf_map_lookup_elem(&handoffs, &packet) && !bpf_map_delete_elem(&handoffs, &packet))
        take(&lane, TRACE_TAKE_PACKET, packet);
    return 0;
}

SEC("raw_tp/napi_poll")
int BPF_PROG(on_packets_done) {
    struct lane lane;
    if (find_interrupt_lane(&lane) && (*lane.flags & LANE_BORROWED))
        release(&lane);
    return 0;
}

// Never attached itself: each selected tracepoint gets a copy.
SEC("raw_tp")
int on_tracepoint(void* context) {
    struct lane lane;
    if (running_for_target(&lane))
        emit(&lane, TRACE_TRACEPOINT, TRACE_TRACEPOINT_PLACEHOLDER);
    return 0;
}

// Run by the command, not attached. Returns a set of trace_knowledge.
SEC("raw_tp")
int knowledge(void* context) {
    return (knows_context() ? TRACE_KNOWS_CONTEXT : 0) | (knows_rpc_tasks() ? TRACE_KNOWS_RPC_TASKS : 0);
}

char symbol[256];

// Likewise. Naming the few addresses that turn up is far quicker than reading /proc/kallsyms.
SEC("raw_tp")
int BPF_PROG(name_address, __u64 address) {
    BPF_SNPRINTF(symbol, sizeof symbol, "%pS", address);
    return 0;
}
