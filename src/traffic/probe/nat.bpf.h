// Finds the peer that a socket's packets have on the wire, where NAT changes it: a service's virtual address becomes a
// backend's, and a node's address stands for the client of a published port.
//
// NAT in the socket's own namespace comes before the socket's hook, which then sees both addresses. For a guest, NAT
// comes later. Its hook leaves a note about the packet, and the next hook that meets that packet tells where it went.
// That works for netfilter, IPVS, Open vSwitch and BPF alike.
#pragma once

#include "traffic/probe/sockets.bpf.h"

// As the socket knows it. Guests may share addresses.
struct conversation {
    union ip_address peer;
    __u32 network;
    __u16 local_port;
    __u16 peer_port;
};

struct translation {
    union ip_address wire_peer;
    __u32 wire_port;
    __u32 epoch;  // In which a datagram was last checked.
};

// An evicted one is found again: by a new connection's first packet, or by the next datagram.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct conversation);
    __type(value, struct translation);
} translations SEC(".maps");

// What was counted for a packet that is on its way out of a guest.
struct departure {
    __u64 fingerprint;  // 0 once it is met.
    struct conversation conversation;
    struct traffic_key key;
    __s64 padding;
    __u32 bytes;
    __u32 packets;
    __u32 epoch;
    bool keeps_port;
};

// By fingerprint. A note lives for microseconds, so one seldom overwrites another.
enum { DEPARTURE_BITS = 10 };
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << DEPARTURE_BITS);
    __type(key, __u32);
    __type(value, struct departure);
} departures SEC(".maps");

// Of what NAT leaves as it is. A datagram has too little of that, so the address of its buffer is added.
static __always_inline __u64 fingerprint_of(const struct packet* packet, __u64 buffer) {
    if (packet->protocol == TCP) {
        return (__u64)packet->sequence << 32 | packet->acknowledged;
    }
    return mix(buffer, (__u64)(packet->sequence >> 16) << 32 | packet->acknowledged);
}

static __always_inline struct departure* departure_of(__u64 fingerprint) {
    const __u32 index = fingerprint * 0x9e3779b97f4a7c15ULL >> (64 - DEPARTURE_BITS);
    return bpf_map_lookup_elem(&departures, &index);
}

// For the short ways, which have read neither TCP's acknowledgement nor UDP's length. `words` is a plain packet.
static __always_inline bool is_awaited(const __u32* words, struct packet* packet, __u32 ip_bytes, __u64 buffer) {
    packet->sequence = bpf_ntohl(words[ip_bytes / 4 + 1]);
    packet->acknowledged = packet->protocol == TCP ? bpf_ntohl(words[ip_bytes / 4 + 2]) : words[1] & 0xffff;
    const __u64 fingerprint = fingerprint_of(packet, buffer);
    const struct departure* note = departure_of(fingerprint);
    return note && note->fingerprint == fingerprint;
}

// The port of a row is the server's. The NFS probe finds the kernel's rows by the port that it dialled.
static __always_inline void set_wire_peer(struct flow* flow, const union ip_address* address, __u16 port,
                                          bool keeps_port) {
    flow->wire_peer = is_same_address(address, &flow->peer) ? (union ip_address){} : *address;
    if (flow->role == ROLE_OPENER && !keeps_port) {
        flow->port = port;
    }
}

static __always_inline struct conversation conversation_of(const struct socket_state* state, __u64 sk,
                                                           const struct flow* flow, __u32 ports) {
    return (struct conversation){flow->peer, state->traits & TRAIT_GUEST ? network_of(sk) : 0, ports >> 16, ports};
}

// `ports` is the socket's times 65536, plus its peer's. Returns whether the answer is of this epoch.
__noinline int recall_translation(const struct socket_state* state, __u64 sk, struct flow* flow, __u32 ports) {
    if (!state || !flow) {
        return 0;
    }
    const struct conversation conversation = conversation_of(state, sk, flow, ports);
    const struct translation* known = bpf_map_lookup_elem(&translations, &conversation);
    if (known) {
        set_wire_peer(flow, &known->wire_peer, known->wire_port, state->is_kernel);
    }
    return known && known->epoch == epoch;
}

// What the packet's socket dialled, by connection tracking. Returns the port, or 0 if the packet is not tracked.
static __always_inline __u16 read_tracked_peer(const struct sk_buff* skb, union ip_address* dialled) {
    enum { STATE_BITS = 7, FIRST_REPLY_STATE = 3 };
    if (!bpf_core_type_exists(struct nf_conn) || !bpf_core_field_exists(struct sk_buff, _nfct)) {
        return 0;
    }
    const __u64 tracked = BPF_CORE_READ(skb, _nfct);
    if (tracked <= STATE_BITS) {
        return 0;
    }
    const struct nf_conn* connection = (const void*)(tracked & ~(__u64)STATE_BITS);
    const struct nf_conntrack_tuple* tuple =
        (tracked & STATE_BITS) >= FIRST_REPLY_STATE ? &connection->tuplehash[1].tuple : &connection->tuplehash[0].tuple;
    bpf_core_read(dialled, sizeof *dialled, &tuple->dst.u3);
    return bpf_ntohs(BPF_CORE_READ(tuple, dst.u.all));
}

// The same, if the socket is connected.
static __always_inline __u16 read_connected_peer(const struct sock* sk, bool is_v6, union ip_address* dialled) {
    if (is_v6 && bpf_core_field_exists(struct sock_common, skc_v6_daddr)) {
        bpf_core_read(dialled, sizeof *dialled, &sk->__sk_common.skc_v6_daddr);
    } else {
        dialled->words[0] = BPF_CORE_READ(sk, __sk_common.skc_daddr);
    }
    return bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
}

static __always_inline bool has_left_ipvs(__u64 buffer) {
    return bpf_core_field_exists(struct sk_buff, ipvs_property) &&
           BPF_CORE_READ_BITFIELD_PROBED((const struct sk_buff*)buffer, ipvs_property);
}

// For a packet that is seen only after NAT in its own namespace. `flow` has the packet's addresses. Returns whether NAT
// changed its peer.
__noinline int undo_own_nat(struct socket_state* state, __u64 buffer, struct flow* flow, __u32 wire_port, __u32 is_v6) {
    const struct sk_buff* skb = (const void*)buffer;
    const struct sock* sk = BPF_CORE_READ(skb, sk);
    union ip_address dialled = {};
    // IPVS can do without connection tracking.
    __u16 port = host.has_ipvs && has_left_ipvs(buffer) ? read_connected_peer(sk, is_v6, &dialled) : 0;
    port = port ? port : read_tracked_peer(skb, &dialled);
    widen_address(&dialled, is_v6);
    if (!state || !flow || !port || is_same_address(&dialled, &flow->peer)) {
        return 0;
    }
    const struct translation found = {flow->peer, wire_port, epoch};
    flow->wire_peer = flow->peer;
    flow->peer = dialled;
    if (state->is_kernel && flow->role == ROLE_OPENER) {
        flow->port = port;
    }
    // Replies come from the address that was dialled, to the port that the socket had before NAT.
    const struct conversation conversation =
        conversation_of(state, (__u64)sk, flow, BPF_CORE_READ(sk, __sk_common.skc_num) << 16 | port);
    struct translation* known = bpf_map_lookup_elem(&translations, &conversation);
    if (known) {
        *known = found;
    } else {
        bpf_map_update_elem(&translations, &conversation, &found, BPF_ANY);
    }
    state->is_translated = true;
    state->needs_care = true;
    return 1;
}

static __always_inline void note_departure(const struct socket_state* state, __u64 sk, const struct traffic_key* key,
                                           __u32 ports, __u64 fingerprint, __u32 now, struct wire_size size,
                                           __s64 padding) {
    struct departure* note = departure_of(fingerprint);
    if (!note) {
        return;
    }
    host.has_guests = true;
    *(volatile __u64*)&note->fingerprint = 0;
    note->conversation = conversation_of(state, sk, &key->flow, ports);
    note->key = *key;
    note->padding = padding;
    note->bytes = size.bytes;
    note->packets = size.packets;
    note->epoch = now;
    note->keeps_port = state->is_kernel;
    asm volatile("" ::: "memory");
    note->fingerprint = fingerprint;
}

// For a packet at a device or at its receiver. If a guest's hook has counted it under another peer, moves that count.
__noinline int meet_departure(const struct packet* packet, __u64 buffer) {
    if (!packet || !has_ports(packet)) {
        return 0;
    }
    const __u64 fingerprint = fingerprint_of(packet, buffer);
    struct departure* note = departure_of(fingerprint);
    const __u32 now = epoch;
    if (!note || !fingerprint || note->fingerprint != fingerprint) {
        return 0;
    }
    note->fingerprint = 0;
    if (now - note->epoch > 1) {
        return 0;
    }
    struct flow* flow = &note->key.flow;
    const bool is_unchanged = is_same_address(&packet->destination, &note->conversation.peer);
    const bool is_as_counted =
        is_set(&flow->wire_peer) ? is_same_address(&packet->destination, &flow->wire_peer) : is_unchanged;
    // That a datagram's peer is unchanged is kept too, so that it is checked only once in an epoch.
    if (!is_unchanged || !is_as_counted || (host.translates && packet->protocol == UDP)) {
        const struct translation found = {packet->destination,
                                          is_unchanged ? note->conversation.peer_port : packet->destination_port, now};
        host.translates = true;
        bpf_map_update_elem(&translations, &note->conversation, &found, BPF_ANY);
        if (!is_as_counted) {
            const __s64 bytes = note->bytes;
            const __s64 packets = note->packets;
            add_counts(place(now & 1, SENT, 0), &note->key, -bytes, -packets, -note->padding);
            set_wire_peer(flow, &found.wire_peer, found.wire_port, note->keeps_port);
            add_counts(place(now & 1, SENT, 0), &note->key, bytes, packets, note->padding);
        }
    }
    return 0;
}

// Whether a guest has used a macvlan or an ipvlan.
__u8 has_stacked_guests;

// A guest that leads out through a tap has a relay in user space, such as slirp4netns, whose sockets carry its bytes.
// One with a tun or WireGuard device has a VPN. Either way, its packets are not those on the wire.
__noinline int is_behind_relay(__u64 buffer) {
    const char* name = BPF_CORE_READ((const struct sk_buff*)buffer, dev, rtnl_link_ops, kind);
    __u32 kind = 0;
    bpf_probe_read_kernel(&kind, sizeof kind, name);
    if (kind == LETTERS('m', 'a', 'c', 'v') || kind == LETTERS('i', 'p', 'v', 'l')) {
        has_stacked_guests = true;
    }
    return kind == LETTERS('t', 'u', 'n', 0) || kind == LETTERS('w', 'i', 'r', 'e');
}
