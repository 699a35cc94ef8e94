// Reports where the target's threads sleep, who wakes them, and samples of where they run.
#pragma once

#include "origins.bpf.h"

enum { AF_INET = 2, AF_INET6 = 10, FILE_TYPE = 0170000, FILE_SOCKET = 0140000, SIGCHLD = 17 };

// A thread that sleeps in one of these has said what it waits for, so its waker's stack is not needed.
const volatile long plain_calls[3];
const volatile __u64 sample_ns = 1;

static __always_inline long state_of(const struct task_struct* task) {
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return ((const struct task_struct___long_state*)task)->state;
}

static __always_inline const struct pt_regs* registers_of(struct task_struct* task) {
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
        return (const void*)bpf_task_pt_regs(task);
    // They lie at the top of its stack.
    enum { STACK_BYTES = 16384 };
    return (const void*)((const char*)BPF_CORE_READ(task, stack) + STACK_BYTES - bpf_core_type_size(struct pt_regs));
}

static __always_inline __u32 first_argument_of(struct task_struct* task) {
    const struct pt_regs* registers = registers_of(task);
#ifdef __TARGET_ARCH_arm64
    return BPF_CORE_READ(registers, orig_x0);
#else
    return is_in_32_bit_call() ? BPF_CORE_READ(registers, bx) : BPF_CORE_READ(registers, di);
#endif
}

static __always_inline bool is_in_plain_call(struct task_struct* task) {
    const struct pt_regs* registers = registers_of(task);
#ifdef __TARGET_ARCH_arm64
    const long call = BPF_CORE_READ(registers, syscallno);
#else
    const long call = BPF_CORE_READ(registers, orig_ax);
#endif
    return call == plain_calls[0] || call == plain_calls[1] || call == plain_calls[2];
}

static __always_inline void read_peer(struct trace_peer* peer, const struct sock* socket) {
    const int family = BPF_CORE_READ(socket, __sk_common.skc_family);
    if (family == AF_INET) {
        peer->address_bytes = 4;
        bpf_core_read(peer->address, 4, &socket->__sk_common.skc_daddr);
    } else if (family == AF_INET6 && bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
        peer->address_bytes = 16;
        bpf_core_read(peer->address, 16, &socket->__sk_common.skc_v6_daddr);
    }
    peer->port = __builtin_bswap16(BPF_CORE_READ(socket, __sk_common.skc_dport));
    peer->own_port = BPF_CORE_READ(socket, __sk_common.skc_num);
}

// Only the command knows whether the call's first argument is a descriptor at all.
static __always_inline void read_descriptor(struct trace_file* out, struct task_struct* task) {
    out->mode = out->peer.address_bytes = 0;
    const __u32 descriptor = first_argument_of(task);
    const struct fdtable* table = task->files->fdt;
    const struct file* file = NULL;
    if (descriptor >= table->max_fds || bpf_probe_read_kernel(&file, 8, BPF_CORE_READ(table, fd) + descriptor) || !file)
        return;
    const struct inode* inode = BPF_CORE_READ(file, f_inode);
    out->mode = BPF_CORE_READ(inode, i_mode);
    if ((out->mode & FILE_TYPE) == FILE_SOCKET) {
        const struct socket* socket = BPF_CORE_READ(file, private_data);
        read_peer(&out->peer, BPF_CORE_READ(socket, sk));
    } else {
        out->device = BPF_CORE_READ(inode, i_sb, s_dev);
        bpf_probe_read_kernel_str(out->name, sizeof out->name, BPF_CORE_READ(file, f_path.dentry, d_name.name));
    }
}

static __always_inline void emit_sleep(void* context, const struct lane* lane, struct task_struct* task) {
    struct trace_sleep* sleep = reserve_in_order(lane, TRACE_SLEEP, 0, sizeof *sleep);
    if (!sleep)
        return;
    bpf_get_stack(context, sleep->frames, sizeof sleep->frames, 0);
    read_descriptor(&sleep->file, task);
    submit(sleep);
}

static __always_inline __u32 signal_flags_of(const struct task_struct* task) {
    const __u64 pending =
        (task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0]) & ~task->blocked.sig[0];
    return (pending ? TRACE_BY_SIGNAL : 0) | (pending & (1 << (SIGCHLD - 1)) ? TRACE_BY_SIGCHLD : 0);
}

// A socket wakes its waiters while it is locked. If it is not, this wake-up is for a later packet of another.
static __always_inline bool is_locked(const struct sock* socket) {
    __u8 locked = 0;
    bpf_core_read(&locked, 1, &socket->sk_lock.slock);
    return locked;
}

static __always_inline void emit_wake(void* context, const struct lane* lane, struct task_struct* task,
                                      const struct trace_origin* origin, bool in_interrupt) {
    struct trace_wake* wake = reserve(lane, TRACE_WAKE, *lane->flags & LANE_HELPER ? TRACE_OF_HELPER : 0, sizeof *wake);
    if (!wake) {
        count_lost_events(1);
        return;
    }
    wake->waker = wake->frames[0] = wake->peer.address_bytes = 0;
    wake->flags = *lane->flags & LANE_TARGET ? signal_flags_of(task) : 0;
    wake->origin.kind = TRACE_FROM_NOWHERE;
    if (origin) {
        wake->origin = *origin;
        const struct sock* socket = (const void*)origin->socket;
        if (origin->kind == TRACE_FROM_NETWORK && socket && is_locked(socket))
            read_peer(&wake->peer, socket);
    }
    const __u64 ids = bpf_get_current_pid_tgid();
    wake->process = ids;
    if (!in_interrupt) {
        const __u32 flags = CURRENT_FIELD(flags);
        wake->waker = ids;
        wake->process = ids >> 32;
        wake->flags |= (flags & PF_KTHREAD ? TRACE_BY_KERNEL_THREAD : 0) | (flags & PF_EXITING ? TRACE_BY_EXIT : 0);
        bpf_get_current_comm(wake->name, sizeof wake->name);
        if (!(flags & PF_KTHREAD) && (state_of(task) & TASK_INTERRUPTIBLE) && !is_in_plain_call(task))
            bpf_get_stack(context, wake->frames, sizeof wake->frames, 0);
    }
    submit(wake);
}

// Such as a journal's thread. Workers serve many in turn, and the threads of each CPU only stand in for interrupts.
static __always_inline bool can_be_helper(__u32 flags) {
    return (flags & (PF_KTHREAD | PF_WQ_WORKER | PF_NO_SETAFFINITY)) == PF_KTHREAD;
}

// This runs in the waker, and on another CPU than the thread may, so it must not write the flags of the target's.
SEC("tp_btf/sched_waking")
int BPF_PROG(on_wake, struct task_struct* task) {
    struct lane lane;
    struct lane waker;
    if (!find_lane(&lane, (__u32)task->pid) || !find_thread_lane(&waker))
        return 0;
    if (*lane.flags & LANE_BORROWED) {
        if (!write_record(&lane, TRACE_WAKE, 0))
            count_lost_events(1);
        return 0;
    }
    const bool is_known = *lane.flags & (LANE_TARGET | LANE_HELPER);
    if (!is_known && !can_be_helper(task->flags))
        return 0;
    const bool in_interrupt = is_in_interrupt();
    const struct trace_origin* origin = current_origin(false);
    if (!is_known) {
        if (!(origin && origin->kind == TRACE_FROM_DISK) && (in_interrupt || !(*waker.flags & LANE_TARGET)))
            return 0;
        *lane.flags |= LANE_HELPER;
    }
    emit_wake(ctx, &lane, task, origin, in_interrupt);
    if (!in_interrupt && (*lane.flags & LANE_TARGET) && can_be_helper(CURRENT_FIELD(flags)))
        *waker.flags |= LANE_HELPER;
    return 0;
}

struct cpu {
    __u64 tracer_since_ns;
    __u64 sampled_ns;
    __u32 sampled_lane;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu);
} cpus SEC(".maps");

static __always_inline struct cpu* this_cpu(void) {
    return bpf_map_lookup_elem(&cpus, &(__u32){0});
}

// The kernel skips a sample that falls inside a function's probe. The clock is regular, so the next one shows that.
SEC("perf_event")
int on_sample(void* context) {
    struct lane lane;
    struct cpu* cpu = this_cpu();
    if (!cpu || !find_thread_lane(&lane))
        return 0;
    const bool goes_on = cpu->sampled_lane == lane.id;
    cpu->sampled_lane = lane.id;
    if (!(*lane.flags & LANE_TARGET))
        return 0;
    struct trace_sample* sample = reserve(&lane, TRACE_SAMPLE, 0, sizeof *sample);
    if (!sample)
        return 0;
    const __u64 now_ns = sample->record.time_ns;
    const __u64 periods = (now_ns - cpu->sampled_ns + sample_ns / 2) / sample_ns;
    sample->record.value = goes_on && periods > 1 ? periods - 1 : 0;
    cpu->sampled_ns = now_ns;
    // No frames in user code.
    bpf_get_stack(context, sample->frames, sizeof sample->frames, 0);
    submit(sample);
    return 0;
}
