// Whose a socket is: the process that last used it, which need not be the one that made it.
#pragma once

#include "traffic/probe/counting.bpf.h"

// The id of the cgroup to watch, or 0 for the whole host.
const volatile __u64 scope_id;
int scope_level;

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} scope SEC(".maps");

// The inode of the agent's network namespace.
const volatile __u32 own_network;

// Older kernels let a tracepoint's program reach no socket's storage, or tell of a drop without a typed socket.
const volatile __u8 keeps_states_by_address;

// What timing.bpf.h knows of a TCP connection.
struct timing {
    __u64 sent_ns;  // Of the segment that is being timed, or 0.
    __u64 checked_ns;
    __u32 sequence;  // That segment's.
    __u32 checked_jiffy;
    __u32 written_sequence;  // The end of what the program had written at that check.
    __u32 jiffies_at_window;
    __u32 floor_us;  // The least round trip that no delayed acknowledgement can be part of.
    bool is_prompt;
};

enum { EARLIER_WRITERS = 3 };

struct socket_state {
    struct traffic_key key;  // The flow only of a TCP connection, once it has had a packet. It has no DSCP.
    __u64 stamp;             // Of the process that the owner was taken from.

    // Of a TCP connection that changes hands: who wrote last, or 0, and who wrote before. See writers.bpf.h.
    __u64 heir_stamp;
    __u64 earlier_stamps[EARLIER_WRITERS];
    __s32 earlier_bytes[EARLIER_WRITERS];  // What each has yet to be charged for.

    // Of any other socket: who has last read it. The stamp is 0 if nobody has since the owner changed.
    struct owner reader;
    __u64 reader_stamp;

    // What has arrived since the owner last read, within one epoch. It goes to whoever reads next.
    __u64 unread_bytes;
    __s64 unread_padding;
    __u32 unread_packets;
    __u32 unread_epoch;

    struct timing timing;
    __u64 sent_dscps;  // A bit for each that the socket's hook has seen.
    __u32 overflows;   // Datagrams that found the socket full, and are in no row yet.
    __u8 dscp[2];      // Of the latest packets.

    __u32 next_sequence;  // Of the first byte not yet sent.
    __u32 last_peer;      // A hash of where the last datagram went that was checked for NAT.
    __u16 echo_id;        // Of the last ping from a raw socket.
    __u8 checks_left;     // So many more packets are checked for NAT: of a connection, or of datagrams in one epoch.
    __u8 checks_epoch;
    __u8 protocol;
    __u8 role;
    __u8 traits;
    bool is_settled;  // A TCP connection whose key is final.
    bool needs_care;  // None of its datagrams takes the short way.
    bool is_translated;
    bool has_sent_plain;
    bool peer_has_closed;
    bool is_raw;
    bool is_kernel;
    bool is_ignored;
    __u64 address;  // With keeps_states_by_address, the socket's storage holds only this.
};

// An accepted socket starts with a copy of its listener's. Only the cgroup's hooks make these.
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct socket_state);
} sockets SEC(".maps");

// A socket whose state is evicted is adopted again.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, __u64);
    __type(value, struct socket_state);
} states_by_address SEC(".maps");

static struct socket_state blank_state;

// For a cgroup's programs. The storage ends with its socket, and so tells a new socket from the one before it at the
// same address. A copy of it names the listener.
static __always_inline struct socket_state* find_state(void* sk) {
    struct socket_state* stored = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    if (!keeps_states_by_address || !stored) {
        return stored;
    }
    struct socket_state* state = bpf_map_lookup_elem(&states_by_address, &stored->address);
    if (!state || stored->address == address_of(sk)) {
        return state;
    }
    stored->address = address_of(sk);
    bpf_map_update_elem(&states_by_address, &stored->address, state, BPF_ANY);
    return bpf_map_lookup_elem(&states_by_address, &stored->address);
}

static __always_inline struct socket_state* make_state(void* sk) {
    struct socket_state* stored = bpf_sk_storage_get(&sockets, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (!keeps_states_by_address || !stored) {
        return stored;
    }
    stored->address = address_of(sk);
    bpf_map_update_elem(&states_by_address, &stored->address, &blank_state, BPF_ANY);
    return bpf_map_lookup_elem(&states_by_address, &stored->address);
}

static __always_inline struct socket_state* state_at(__u64 address) {
    return bpf_map_lookup_elem(&states_by_address, &address);
}

// For a tracepoint's programs.
static __always_inline struct socket_state* traced_state(struct sock* sk) {
    return keeps_states_by_address ? state_at(address_of(sk)) : bpf_sk_storage_get(&sockets, sk, NULL, 0);
}

static __always_inline struct cgroup* cgroup_of(const struct sock* sk) {
    if (bpf_core_field_exists(struct sock_cgroup_data___packed, val)) {
        const void* data = (const char*)address_of(sk) + bpf_core_field_offset(struct sock, sk_cgrp_data);
        const __u64 packed = BPF_CORE_READ((const struct sock_cgroup_data___packed*)data, val);
        return packed & 1 ? NULL : (struct cgroup*)(packed & ~3ULL);
    }
    return BPF_CORE_READ(sk, sk_cgrp_data.cgroup);
}

static __always_inline bool task_is_in_scope(void) {
    return scope_id == 0 || bpf_current_task_under_cgroup(&scope, 0) == 1;
}

static __always_inline bool socket_is_in_scope(const struct sock* sk) {
    if (scope_id == 0) {
        return true;
    }
    struct cgroup* cgroup = cgroup_of(sk);
    if (scope_level) {
        return cgroup_is_under(cgroup, scope_id, scope_level);
    }
    // A cgroup namespace hides the scope's depth from the agent. The first socket inside it tells.
    const int depth = BPF_CORE_READ(cgroup, level);
    for (int level = 1; level <= depth && level <= 16; level++) {
        if (cgroup_is_under(cgroup, scope_id, level)) {
            scope_level = level;
            return true;
        }
    }
    return false;
}

static __always_inline __u32 network_of(__u64 sk) {
    return BPF_CORE_READ((const struct sock*)sk, __sk_common.skc_net.net, ns.inum);
}

static __always_inline void describe_socket(struct socket_state* state, __u64 sk, __u16 type, __u8 protocol) {
    state->protocol = protocol;
    state->is_raw = type == SOCK_RAW;
    state->needs_care = state->is_raw;
    state->traits = network_of(sk) == own_network ? 0 : TRAIT_GUEST;
}

__noinline int take_ownership(struct socket_state* state, __u64 stamp) {
    struct owner owner = {};
    if (!state || state->is_kernel || !current_owner(stamp, &owner) || owner.program == PROGRAM_KERNEL) {
        return 0;
    }
    const __u32 now = epoch;
    const bool changes = !is_same_owner(&state->key.owner, &owner);
    if (changes && state->has_sent_plain && state->protocol == UDP) {
        __sync_fetch_and_add(&handovers, 1);
    }
    const bool moves = changes && state->unread_epoch == now && state->unread_packets;
    const __s64 bytes = (__s64)state->unread_bytes;
    const __s64 packets = state->unread_packets;
    const __s64 padding = state->unread_padding;
    if (moves) {
        add_counts(place(now & 1, RECEIVED, state->dscp[RECEIVED]), &state->key, -bytes, -packets, -padding);
    }
    if (changes) {
        state->reader_stamp = 0;
    }
    state->key.owner = owner;
    if (moves) {
        add_counts(place(now & 1, RECEIVED, state->dscp[RECEIVED]), &state->key, bytes, packets, padding);
    }
    state->stamp = stamp;
    return 0;
}

// Datagrams that have arrived stay where they were counted, because each may have another peer.
__noinline int become_reader(struct socket_state* state, __u64 stamp) {
    struct owner owner = {};
    if (state && current_owner(stamp, &owner) && owner.program != PROGRAM_KERNEL) {
        state->reader = owner;
        state->reader_stamp = stamp;
    }
    return 0;
}

static __always_inline struct owner owner_for(const struct socket_state* state, enum direction direction) {
    return direction == RECEIVED && state->reader_stamp ? state->reader : state->key.owner;
}

// A socket that the kernel made, or that is older than the agent. Its user and cgroup are known; its program is
// not, until that uses it.
__noinline int adopt_socket(struct socket_state* state, __u64 address) {
    const struct sock* sk = (const void*)address;
    if (!state) {
        return 0;
    }
    const __u16 type = BPF_CORE_READ(sk, sk_type);
    describe_socket(state, address, type, BPF_CORE_READ(sk, sk_protocol));
    // The kernel makes the subflows of Multipath TCP, but for a user.
    const bool is_subflow = bpf_core_field_exists(struct tcp_sock, is_mptcp) && type == SOCK_STREAM &&
                            state->protocol == TCP && BPF_CORE_READ((const struct tcp_sock*)sk, is_mptcp);
    if (BPF_CORE_READ_BITFIELD_PROBED(sk, sk_kern_sock) && !is_subflow) {
        state->is_kernel = true;
        state->key.owner.program = PROGRAM_KERNEL;
        // Raw ones send resets and ICMP for no one, and a tunnel's packets are counted inside it.
        state->is_ignored =
            state->is_raw || (type == SOCK_DGRAM && BPF_CORE_READ((const struct udp_sock*)sk, encap_type));
        state->needs_care = state->is_ignored;
        return 0;
    }
    const struct cgroup* group = cgroup_of(sk);
    struct kernfs_node* cgroup = BPF_CORE_READ(group, kn);
    state->key.owner.uid = BPF_CORE_READ(sk, sk_uid.val);
    state->key.owner.cgroup = BPF_CORE_READ(cgroup, id);
    if (cgroup) {
        describe_cgroup(state->key.owner.cgroup, address_of(cgroup), false);
    }
    // Who sent first is history. One that chose its port, and has no one peer, is taken to serve.
    if (type == SOCK_DGRAM && state->protocol == UDP) {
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

static __always_inline bool has_sent_with(const struct socket_state* state, __u8 dscp) {
    return state->sent_dscps >> dscp & 1;
}

static __always_inline void note_unread(__u32 now, struct socket_state* state, struct wire_size size, __s64 padding) {
    if (state->unread_epoch != now) {
        state->unread_epoch = now;
        state->unread_bytes = 0;
        state->unread_packets = 0;
        state->unread_padding = 0;
    }
    state->unread_bytes += size.bytes;
    state->unread_packets += size.packets;
    state->unread_padding += padding;
}

static __always_inline bool was_sent_before(const struct socket_state* state, __u32 sequence) {
    return state->next_sequence != 0 && (__s32)(sequence - state->next_sequence) < 0;
}

static __always_inline void follow_connection(__u32 now, struct socket_state* state, const struct packet* packet,
                                              enum direction direction, struct wire_size size, __s64 padding,
                                              __u32 payload) {
    if (direction == RECEIVED && packet->tcp_flags & TCP_FIN) {
        state->peer_has_closed = true;
    }
    if (payload == 0 || packet->protocol != TCP) {
        return;
    }
    if (direction == RECEIVED) {
        note_unread(now, state, size, padding);
    } else if (was_sent_before(state, packet->sequence)) {
        // Its acknowledgement could be either copy's.
        state->timing.sent_ns = 0;
        add_counts(place(now & 1, RETRANSMITTED, state->dscp[SENT]), &state->key, 0, size.packets, 0);
    } else {
        state->next_sequence = packet->sequence + payload;
    }
}

// A connection in TIME_WAIT has no socket and no cgroup, but the peer's late FIN and its ACK are still the owner's.
// The key has our last sequence number in place of our address and the ports, which NAT may change.
struct closed_key {
    union ip_address peer;
    __u64 sequence;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct closed_key);
    __type(value, struct traffic_key);
} closed_connections SEC(".maps");

// `where` is that of add_counts().
__noinline int count_if_closed(__u32 where, const union ip_address* peer, __u32 sequence, __u32 bytes) {
    if (!peer) {
        return 0;
    }
    const struct closed_key key = {*peer, sequence};
    const struct traffic_key* found = bpf_map_lookup_elem(&closed_connections, &key);
    if (found) {
        add_counts(where, found, bytes, 1, padding_if_any((struct wire_size){bytes, 1}));
    }
    return 0;
}
