// Who wrote a TCP segment. It may leave long after the write, from a timer or on an ACK, while other processes use the
// socket. So when another process writes, the bytes that still wait are set aside for the one before it.
#pragma once

#include "traffic/probe/sockets.bpf.h"

static __always_inline const struct pt_regs* registers_of(const struct task_struct* task) {
    if (has_typed_task) {
        return (const void*)address_of((const void*)bpf_task_pt_regs(bpf_get_current_task_btf()));
    }
    // They lie at the top of its stack.
    enum { STACK_BYTES = 16384 };
    return (const void*)((const char*)BPF_CORE_READ(task, stack) + STACK_BYTES - bpf_core_type_size(struct pt_regs));
}

static __always_inline bool is_sending_call(__u64 call) {
    return call == CALL_WRITE || call == CALL_WRITEV || call == CALL_PWRITEV2 || call == CALL_SENDTO ||
           call == CALL_SENDMSG || call == CALL_SENDMMSG || call == CALL_SENDFILE || call == CALL_SPLICE ||
           call == CALL_CONNECT;
}

// Whether the current task is sending on this TCP socket. TCP also sends from timers and on receiving an ACK, when
// the current task is a bystander; but never while a task holds the socket's lock. `ss`, a read and setsockopt take
// that lock too, so the system call must also be one that sends on this socket, or io_uring's.
__noinline int current_task_sends(__u64 sk) {
    if (!BPF_CORE_READ((const struct sock*)sk, sk_lock.owned)) {
        return 0;
    }
    const struct task_struct* task = (const void*)bpf_get_current_task();
    const struct pt_regs* registers = registers_of(task);
    const __u64 call = BPF_CORE_READ(registers, CALL_NUMBER);
    if (call == CALL_IO_URING_ENTER || BPF_CORE_READ(task, flags) & PF_IO_WORKER) {
        return 1;
    }
    const struct fdtable* open = BPF_CORE_READ(task, files, fdt);
    const __u32 fd =
        call == CALL_SPLICE ? BPF_CORE_READ(registers, THIRD_ARGUMENT) : BPF_CORE_READ(registers, FIRST_ARGUMENT);
    struct file* file = NULL;
    if (fd >= BPF_CORE_READ(open, max_fds)) {
        return 0;
    }
    bpf_probe_read_kernel(&file, 8, BPF_CORE_READ(open, fd) + fd);
    const struct socket* socket = BPF_CORE_READ(file, private_data);
    return socket && socket == BPF_CORE_READ((const struct sock*)sk, sk_socket) && is_sending_call(call);
}

static __always_inline __s32 unsent_bytes(__u64 sk) {
    const struct tcp_sock* tcp = (const void*)sk;
    return (__s32)(BPF_CORE_READ(tcp, write_seq) - BPF_CORE_READ(tcp, snd_nxt));
}

static __always_inline __u64 last_writer(const struct socket_state* state) {
    return state->heir_stamp ?: state->stamp;
}

// If every place is taken by another writer, the smallest is shared. It keeps the name of its larger part.
static __always_inline void set_aside(struct socket_state* state, __u64 writer, __s32 bytes) {
    __u64 place = 0;
#pragma unroll
    for (unsigned i = 1; i < EARLIER_WRITERS; i++) {
        if (state->earlier_stamps[place] != writer &&
            (state->earlier_stamps[i] == writer || state->earlier_bytes[i] < state->earlier_bytes[place])) {
            place = i;
        }
    }
    if (bytes > state->earlier_bytes[place]) {
        state->earlier_stamps[place] = writer;
    }
    state->earlier_bytes[place] += bytes;
}

// The current process is about to write, and is not the last writer.
__noinline int become_heir(struct socket_state* state, __u64 stamp, __u64 sk) {
    struct owner owner = {};
    if (!state || !current_task_sends(sk) || !current_owner(stamp, &owner)) {
        return 0;
    }
    if (!state->heir_stamp && is_same_owner(&owner, &state->key.owner)) {
        state->stamp = stamp;
        return 0;
    }
    __s32 bytes = unsent_bytes(sk);
#pragma unroll
    for (unsigned i = 0; i < EARLIER_WRITERS; i++) {
        bytes -= state->earlier_bytes[i];
    }
    if (bytes > 0) {
        set_aside(state, last_writer(state), bytes);
    }
    state->heir_stamp = stamp;
    return 0;
}

// The current process reads. What waits to be sent stays its writer's.
__noinline int take_ownership_as_reader(struct socket_state* state, __u64 stamp, __u64 sk) {
    if (!state) {
        return 0;
    }
    const __u64 writer = last_writer(state);
    if (unsent_bytes(sk) > 0) {
        state->heir_stamp = writer;
    }
    return take_ownership(state, stamp);
}

// A writer need not be the current task, so it can only be recalled.
static __always_inline __u64 if_known(const struct socket_state* state, __u64 stamp) {
    return bpf_map_lookup_elem(&owners_by_stamp, &stamp) ? stamp : state->stamp;
}

// The stamp of the process to charge for a segment that is leaving. A segment is never divided: what one writer gains
// or loses by that is carried to the next.
__noinline __u64 writer_of_segment(struct socket_state* state, __u64 sk, __u32 sequence, __s32 payload) {
    if (!state) {
        return 0;
    }
    __u64 writer = state->stamp;
    if (payload > 0 && was_sent_before(state, sequence)) {
        return writer;
    }
    if (state->heir_stamp) {
        __s32 carried = 0;
#pragma unroll
        for (unsigned i = 0; i < EARLIER_WRITERS; i++) {
            carried += state->earlier_bytes[i];
            if (state->earlier_bytes[i] > 0 && carried > payload >> 1) {
                state->earlier_bytes[i] = carried - payload;
                return if_known(state, state->earlier_stamps[i]);
            }
            state->earlier_bytes[i] = 0;
        }
        writer = if_known(state, state->heir_stamp);
        state->heir_stamp = 0;
    }
    // The hook on writes does not see a SYN or Multipath TCP, and a kernel may lack it.
    const __u64 stamp = current_stamp();
    return stamp != writer && !state->is_kernel && current_task_sends(sk) ? stamp : writer;
}
