// Whose a socket is: the process that last used it, which need not be the one that made it.
#pragma once

#include "traffic/probe/packet.bpf.h"
#include "traffic/probe/tables.bpf.h"

struct socket_state {
    struct traffic_key key;  // The flow only of a TCP connection, once it has had a packet.
    __u64 stamp;             // Of the process that the owner was taken from.

    // What has arrived since the owner last read, within one epoch. It goes to whoever reads next.
    __u64 unread_bytes;
    __u32 unread_packets;
    __u32 unread_epoch;

    __u32 next_sequence;  // Of the first byte not yet sent.
    __u16 echo_id;        // Of the last ping from a raw socket.
    __u8 role;
    bool peer_has_closed;
    bool is_raw;
    bool is_kernel;
    bool is_ignored;
};

// An accepted socket starts with a copy of its listener's. Only the cgroup's hooks make these.
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct socket_state);
} sockets SEC(".maps");

__noinline int take_ownership(struct socket_state* state, __u64 stamp) {
    struct owner owner = {};
    if (!state || state->is_kernel || !current_owner(stamp, &owner) || owner.program == PROGRAM_KERNEL) {
        return 0;
    }
    const __u32 now = epoch;
    const struct owner* before = &state->key.owner;
    const bool changes = before->program != owner.program || before->cgroup != owner.cgroup || before->uid != owner.uid;
    const bool moves = changes && state->unread_epoch == now && state->unread_packets;
    const __s64 bytes = (__s64)state->unread_bytes;
    const __s64 packets = state->unread_packets;
    if (moves) {
        add_packets(now & 1, &state->key, RECEIVED, -bytes, -packets);
    }
    state->key.owner = owner;
    if (moves) {
        add_packets(now & 1, &state->key, RECEIVED, bytes, packets);
    }
    state->stamp = stamp;
    return 0;
}

// Whether the current task is sending on this TCP socket. TCP also sends from timers and on receiving an ACK, when
// the current task is a bystander; but never while a task holds the socket's lock. `ss` takes that lock too, so the
// system call must also be on this socket, or io_uring's.
__noinline int current_task_uses(__u64 sk) {
    if (!BPF_CORE_READ((const struct sock*)sk, sk_lock.owned)) {
        return 0;
    }
    struct task_struct* task = bpf_get_current_task_btf();
    const struct pt_regs* registers = (const void*)bpf_task_pt_regs(task);
    if (registers->CALL_NUMBER == CALL_IO_URING_ENTER || task->flags & PF_IO_WORKER) {
        return 1;
    }
    const struct fdtable* open = task->files->fdt;
    const __u32 fd = registers->CALL_NUMBER == CALL_SPLICE ? registers->THIRD_ARGUMENT : registers->FIRST_ARGUMENT;
    struct file* file = NULL;
    if (fd >= open->max_fds) {
        return 0;
    }
    bpf_probe_read_kernel(&file, 8, (const void*)(open->fd + fd));
    const struct socket* socket = BPF_CORE_READ(file, private_data);
    return socket && socket == BPF_CORE_READ((const struct sock*)sk, sk_socket);
}

// A socket that the kernel made, or that is older than the agent. Its user and cgroup are known; its program is
// not, until that uses it.
__noinline int adopt_socket(struct socket_state* state, __u64 address) {
    const struct sock* sk = (const void*)address;
    if (!state) {
        return 0;
    }
    const __u16 type = BPF_CORE_READ(sk, sk_type);
    state->is_raw = type == SOCK_RAW;
    // The kernel makes the subflows of Multipath TCP, but for a user.
    const bool is_subflow = bpf_core_field_exists(struct tcp_sock, is_mptcp) && type == SOCK_STREAM &&
                            BPF_CORE_READ(sk, sk_protocol) == TCP &&
                            BPF_CORE_READ((const struct tcp_sock*)sk, is_mptcp);
    if (BPF_CORE_READ_BITFIELD_PROBED(sk, sk_kern_sock) && !is_subflow) {
        state->is_kernel = true;
        state->key.owner.program = PROGRAM_KERNEL;
        // Raw ones send resets and ICMP for no one, and a tunnel's packets are counted inside it.
        state->is_ignored =
            state->is_raw || (type == SOCK_DGRAM && BPF_CORE_READ((const struct udp_sock*)sk, encap_type));
        return 0;
    }
    struct kernfs_node* cgroup = BPF_CORE_READ(sk, sk_cgrp_data.cgroup, kn);
    state->key.owner.uid = BPF_CORE_READ(sk, sk_uid.val);
    state->key.owner.cgroup = BPF_CORE_READ(cgroup, id);
    struct owner_scratch* scratch = take_scratch();
    if (scratch) {
        describe_cgroup(scratch, state->key.owner.cgroup, cgroup, NULL);
        unlock(&scratch->busy);
    }
    // Who sent first is history. One that chose its port, and has no one peer, is taken to serve.
    if (type == SOCK_DGRAM && BPF_CORE_READ(sk, sk_protocol) == UDP) {
        const bool chose_port = BPF_CORE_READ_BITFIELD_PROBED(sk, sk_userlocks) & SOCK_BINDPORT_LOCK;
        state->role = chose_port && !BPF_CORE_READ(sk, __sk_common.skc_dport) ? ROLE_SERVER : ROLE_OPENER;
    }
    return 0;
}

static __always_inline __u8 role_by_ports(__u16 local_port, __u16 peer_port) {
    return local_port < peer_port ? ROLE_SERVER : ROLE_OPENER;
}

// For a connection whose start was not seen: it serves if something listens on its port.
__noinline int role_of_old_connection(struct __sk_buff* skb, const struct flow* flow, __u32 local_port, __u32 peer_port,
                                      __u32 is_kernel) {
    struct bpf_sock_tuple from_nobody = {};
    struct bpf_sock* listener = NULL;
    if (!flow) {
        return ROLE_UNKNOWN;
    }
    if (skb->protocol == bpf_htons(ETHERTYPE_IPV4)) {
        from_nobody.ipv4.daddr = flow->local.words[3];
        from_nobody.ipv4.dport = bpf_htons(local_port);
        listener = bpf_sk_lookup_tcp(skb, &from_nobody, sizeof from_nobody.ipv4, BPF_F_CURRENT_NETNS, 0);
    } else {
        __builtin_memcpy(from_nobody.ipv6.daddr, flow->local.words, 16);
        from_nobody.ipv6.dport = bpf_htons(local_port);
        listener = bpf_sk_lookup_tcp(skb, &from_nobody, sizeof from_nobody.ipv6, BPF_F_CURRENT_NETNS, 0);
    }
    if (!listener) {
        // The kernel's NFS client calls from a reserved port, which is the lower one.
        return is_kernel ? ROLE_OPENER : role_by_ports(local_port, peer_port);
    }
    bpf_sk_release(listener);
    return ROLE_SERVER;
}

// A raw socket is offered a copy of everything of its protocol. Only what answers it is its own.
static __always_inline bool raw_socket_owns(struct socket_state* state, const struct packet* packet,
                                            enum direction direction) {
    enum { ECHO_REPLY = 0, ECHO_REPLY_V6 = 129 };
    const bool is_icmp = packet->protocol == ICMP || packet->protocol == ICMPV6;
    const __u16 id = packet->sequence >> 16;
    if (direction == SENT) {
        state->echo_id = id;
        return true;
    }
    if (is_icmp) {
        return packet->source_port >> 8 == (packet->is_v6 ? ECHO_REPLY_V6 : ECHO_REPLY) && id == state->echo_id &&
               state->role == ROLE_OPENER;
    }
    return !has_ports(packet);
}

// A connection in TIME_WAIT has no socket and no cgroup, but the peer's late FIN and its ACK are still the owner's.
// The key has our last sequence number in place of our address and port, which NAT may change.
struct closed_key {
    union ip_address peer;
    __u32 peer_port;
    __u32 sequence;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct closed_key);
    __type(value, struct traffic_key);
} closed_connections SEC(".maps");

__noinline int count_if_closed(__u32 odd, const struct closed_key* key, __u32 direction, __u32 bytes) {
    if (!key) {
        return 0;
    }
    const struct closed_key on_stack = *key;
    const struct traffic_key* found = bpf_map_lookup_elem(&closed_connections, &on_stack);
    if (found && direction == SENT) {
        add_packets(odd, found, SENT, bytes, 1);
    } else if (found) {
        add_packets(odd, found, RECEIVED, bytes, 1);
    }
    return 0;
}
