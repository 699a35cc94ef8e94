// Counts every packet twice: at its socket or tap, where it has an owner, and at the uplink, where nothing escapes.
// The agent calls the difference unattributed. Observes only: every packet is let through unchanged.
#include "traffic/probe/sockets.bpf.h"

enum { LET_THROUGH = 1, NEXT_FILTER = -1 };

// The id of the cgroup to watch, or 0 for the whole host.
const volatile __u64 scope_id;
int scope_level;

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} scope SEC(".maps");

// Their numbers differ from kernel to kernel.
const volatile __u8 is_qdisc_drop[MAX_DROP_REASONS];

// A tracepoint's program cannot be replaced in one step. While two are attached, only one may count a drop.
const volatile __u32 generation;
__u32 live_generation;

// Indexes repeat in other namespaces, so an uplink is known by the address of its device.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 256);
    __type(key, __u32);
    __type(value, __u64);
} uplink_devices SEC(".maps");
__u64 uplinks_noted;

static __always_inline bool task_is_in_scope(void) {
    return scope_id == 0 || bpf_current_task_under_cgroup(&scope, 0) == 1;
}

static __always_inline bool socket_is_in_scope(struct sock* sk) {
    if (scope_id == 0) {
        return true;
    }
    struct cgroup* cgroup = BPF_CORE_READ(sk, sk_cgrp_data.cgroup);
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

SEC("cgroup/sock_create")
int socket_made(struct bpf_sock* sk) {
    struct socket_state* state = bpf_sk_storage_get(&sockets, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (state) {
        state->is_raw = sk->type == SOCK_RAW;
        take_ownership(state, process_stamp(bpf_get_current_task_btf()));
    }
    return LET_THROUGH;
}

// Counts a TCP packet's part that has been sent before.
static __always_inline void note_retransmission(__u32 odd, struct socket_state* state, const struct packet* packet,
                                                __u32 payload, __u32 packets) {
    if (state->next_sequence != 0 && (__s32)(packet->sequence - state->next_sequence) < 0) {
        const struct traffic_counts more = {.retransmits = packets};
        add_counts(odd, &state->key, &more);
    } else {
        state->next_sequence = packet->sequence + payload;
    }
}

static __always_inline void note_unread(__u32 now, struct socket_state* state, struct wire_size size) {
    if (state->unread_epoch != now) {
        state->unread_epoch = now;
        state->unread_bytes = 0;
        state->unread_packets = 0;
    }
    state->unread_bytes += size.bytes;
    state->unread_packets += size.packets;
}

// The rest of a TCP packet, whose key the socket remembers.
static __always_inline void count_on_connection(struct socket_state* state, const struct packet* packet,
                                                enum direction direction, struct wire_size size, __u32 payload) {
    const __u32 now = epoch;
    count_packets(now & 1, CPU_CACHE_OF_OWNERS, &state->key, direction, size.bytes, size.packets);
    if (direction == RECEIVED && packet->tcp_flags & TCP_FIN) {
        state->peer_has_closed = true;
    }
    if (payload > 0 && direction == SENT) {
        note_retransmission(now & 1, state, packet, payload, size.packets);
    } else if (payload > 0) {
        note_unread(now, state, size);
    }
}

static __always_inline bool owner_stays(const struct socket_state* state) {
    return state->stamp == process_stamp(bpf_get_current_task_btf()) || state->is_kernel;
}

// The short way, for a plain packet that changes nothing about its socket. It counts all or nothing.
static __always_inline bool count_as_before(struct __sk_buff* skb, struct socket_state* state,
                                            enum direction direction) {
    struct packet packet;
    const __u32 now = epoch;
    if (state->key.flow.detail) {
        if (!parse_plain_tcp(skb, AT_START, false, &packet) && !parse_plain_tcp(skb, AT_START, true, &packet)) {
            return false;
        }
        const __u32 payload = skb->len - packet.header_bytes;
        const bool sends_data = direction == SENT && payload > 0;
        const struct wire_size size = size_on_wire(skb->len, packet.header_bytes, skb->gso_size, skb->gso_segs);
        if (packet.tcp_flags & (TCP_SYN | TCP_FIN) ||
            (sends_data && (packet.sequence != state->next_sequence || !owner_stays(state))) ||
            !count_in_cache(now & 1, CPU_CACHE_OF_OWNERS, &state->key, direction, size.bytes, size.packets)) {
            return false;
        }
        if (sends_data) {
            state->next_sequence += payload;
        } else if (payload > 0) {
            note_unread(now, state, size);
        }
        return true;
    }
    if (skb->len > SMALLEST_MTU || skb->gso_size || state->is_raw || state->is_ignored ||
        (direction == SENT && !owner_stays(state)) || !parse_plain_udp(skb, AT_START, &packet)) {
        return false;
    }
    struct traffic_key key = {.owner = state->key.owner};
    set_ends(&key.flow, &packet, direction);
    set_role(&key.flow, &packet, direction, state->role);
    return count_in_cache(now & 1, CPU_CACHE_OF_OWNERS, &key, direction, skb->len, 1);
}

static __always_inline void count_at_socket(struct __sk_buff* skb, enum direction direction) {
    struct bpf_sock* sk = skb->sk;
    if (!sk) {
        return;
    }
    struct socket_state* state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    if (state && count_as_before(skb, state, direction)) {
        return;
    }
    // Each listener gets a copy of what crossed the uplink once, for none of them in particular.
    if (direction == RECEIVED && (skb->pkt_type == PACKET_BROADCAST || skb->pkt_type == PACKET_MULTICAST)) {
        return;
    }
    struct packet packet = {};
    if (!parse_packet(skb, AT_START, 0, &packet)) {
        return;
    }
    if (!state) {
        state = bpf_sk_storage_get(&sockets, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
        if (!state) {
            return;
        }
        adopt_socket(state, address_of(sk));
    }
    if (state->is_ignored || (state->is_raw && !raw_socket_owns(state, &packet, direction))) {
        return;
    }

    const bool is_stream = packet.protocol == TCP && !state->is_raw;
    const __u32 payload = skb->len - packet.header_bytes;
    if (direction == SENT && (!is_stream || payload > 0 || packet.tcp_flags & TCP_SYN)) {
        const __u64 stamp = process_stamp(bpf_get_current_task_btf());
        if (stamp != state->stamp && !state->is_kernel && (!is_stream || current_task_uses(address_of(sk)))) {
            take_ownership(state, stamp);
        }
    }

    struct wire_size size = size_on_wire(skb->len, packet.header_bytes, skb->gso_size, skb->gso_segs);
    if (is_stream && state->key.flow.detail && !(packet.tcp_flags & TCP_SYN)) {
        count_on_connection(state, &packet, direction, size, payload);
        return;
    }

    struct traffic_key key = {.owner = state->key.owner};
    set_ends(&key.flow, &packet, direction);
    if (!is_stream) {
        if (state->role == ROLE_UNKNOWN) {
            state->role = direction == SENT ? ROLE_OPENER : ROLE_SERVER;
        }
        if (skb->len > SMALLEST_MTU && skb->gso_size == 0) {
            size = size_in_fragments(&packet, skb->len,
                                     fragment_bytes((const void*)address_of(skb), direction, packet.is_v6));
        }
    } else if (sk->state == BPF_TCP_LISTEN || sk->state == BPF_TCP_SYN_SENT) {
        state->role = sk->state == BPF_TCP_LISTEN ? ROLE_SERVER : ROLE_OPENER;
    } else if (state->role == ROLE_UNKNOWN) {
        state->role = role_of_old_connection(skb, &key.flow, sk->src_port, bpf_ntohs(sk->dst_port), state->is_kernel);
    }
    set_role(&key.flow, &packet, direction, state->role);
    if (is_stream && sk->state != BPF_TCP_LISTEN) {
        state->key.flow = key.flow;
        state->next_sequence = 0;
        count_on_connection(state, &packet, direction, size, payload);
    } else {
        count_packets(epoch & 1, CPU_CACHE_OF_OWNERS, &key, direction, size.bytes, size.packets);
    }
}

SEC("cgroup_skb/egress")
int socket_sent(struct __sk_buff* skb) {
    count_at_socket(skb, SENT);
    return LET_THROUGH;
}

SEC("cgroup_skb/ingress")
int socket_received(struct __sk_buff* skb) {
    count_at_socket(skb, RECEIVED);
    return LET_THROUGH;
}

static __always_inline void note_read(struct sock* sk) {
    struct socket_state* state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    if (!state) {
        return;
    }
    const __u64 stamp = process_stamp(bpf_get_current_task_btf());
    if (stamp != state->stamp && !state->is_kernel) {
        take_ownership(state, stamp);
    }
    state->unread_bytes = 0;
    state->unread_packets = 0;
}

// Every way of reading TCP passes here, splice included.
SEC("tp_btf/tcp_rcv_space_adjust")
int stream_read(void* ctx) {
    struct sock* sk = ARGUMENT(ctx, 0, struct sock*);
    if (task_is_in_scope() && sk) {
        note_read(sk);
    }
    return 0;
}

static __always_inline int note_datagram_read(struct sock* sk) {
    if (task_is_in_scope() && sk && sk->sk_type != SOCK_STREAM) {
        note_read(sk);
    }
    return 0;
}

// Since 6.3.
SEC("tp_btf/sock_recv_length")
int datagram_read(void* ctx) {
    return note_datagram_read(ARGUMENT(ctx, 0, struct sock*));
}

// Before 6.3. UDP of both families calls it.
SEC("fentry/skb_consume_udp")
int udp_read(void* ctx) {
    return note_datagram_read(ARGUMENT(ctx, 0, struct sock*));
}

SEC("tp_btf/inet_sock_set_state")
int connection_changed(void* ctx) {
    struct sock* sk = ARGUMENT(ctx, 0, struct sock*);
    if (!sk || !socket_is_in_scope(sk) || ARGUMENT(ctx, 1, int) != BPF_TCP_FIN_WAIT2 ||
        ARGUMENT(ctx, 2, int) != BPF_TCP_CLOSE) {
        return 0;
    }
    const struct socket_state* state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    if (state && state->key.flow.protocol == TCP && !state->peer_has_closed) {
        const struct closed_key key = {state->key.flow.peer, bpf_ntohs(sk->__sk_common.skc_dport),
                                       BPF_CORE_READ((const struct tcp_sock*)address_of(sk), snd_nxt)};
        bpf_map_update_elem(&closed_connections, &key, &state->key, BPF_ANY);
    }
    return 0;
}

static __always_inline bool was_dropped_by_qdisc(const struct sk_buff* skb, __u64 reason) {
    if (reason < MAX_DROP_REASONS && is_qdisc_drop[reason & (MAX_DROP_REASONS - 1)]) {
        return true;
    }
    // Where a qdisc cuts a buffer into packets, newer kernels overwrite the reason with the link header's offset.
    const __u64 headroom = address_of(skb->data) - address_of(skb->head);
    return reason == headroom && headroom < skb->network_header && skb->skb_iif == 0;
}

// Both counts were taken before the queue, so what it drops is taken off both.
SEC("tp_btf/kfree_skb")
int packet_dropped(void* ctx) {
    const struct sk_buff* skb = ARGUMENT(ctx, 0, struct sk_buff*);
    const __u64 reason = ARGUMENT(ctx, 2, __u32);
    struct sock* sk = skb ? skb->sk : NULL;
    if (!sk || !socket_is_in_scope(sk) || !was_dropped_by_qdisc(skb, reason) || generation != live_generation) {
        return 0;
    }
    const struct socket_state* state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    const unsigned char* header = (const unsigned char*)address_of(skb->head) + skb->network_header;
    struct packet packet = {};
    if (!state || state->is_ignored || !parse_packet(header, IN_MEMORY, 0, &packet)) {
        return 0;
    }
    const struct skb_shared_info* shared = (const void*)(header - skb->network_header + skb->end);
    const __u32 bytes = skb->len - ((__u64)header - address_of(skb->data));
    const struct wire_size size =
        size_on_wire(bytes, packet.header_bytes, BPF_CORE_READ(shared, gso_size), BPF_CORE_READ(shared, gso_segs));
    const struct traffic_counts less = {
        .bytes[SENT] = -(__s64)size.bytes, .packets[SENT] = -(__s64)size.packets, .dropped_bytes = size.bytes};

    // Fragments and a tunnel's packets do not say which of the owner's rows they were counted in.
    const bool whole = packet.protocol == sk->sk_protocol && (packet.source_port || !has_ports(&packet));
    struct traffic_key key = state->key;
    if (!key.flow.detail && !whole) {
        return 0;
    }
    if (!key.flow.detail) {
        set_ends(&key.flow, &packet, SENT);
        set_role(&key.flow, &packet, SENT, state->role);
    }
    const __u32 odd = epoch & 1;
    add_counts(odd, &key, &less);

    const __u32 index = skb->dev->ifindex;
    const __u64* device = bpf_map_lookup_elem(&uplink_devices, &index);
    if (device && *device == address_of(skb->dev)) {
        key = (struct traffic_key){.owner = {.program = PROGRAM_UPLINK, .cgroup = index}};
        set_ends(&key.flow, &packet, SENT);
        add_counts(odd, &key, &less);
        __sync_fetch_and_add(&table_uses[odd].owned_drops, 1);
    }
    return 0;
}

static __always_inline bool parse_on_device(struct __sk_buff* skb, enum reach reach, struct packet* packet) {
    return (skb->protocol == bpf_htons(ETHERTYPE_IPV4) || skb->protocol == bpf_htons(ETHERTYPE_IPV6)) &&
           parse_packet(skb, reach, 0, packet);
}

// The header's own figure leaves out the link's padding, but cannot describe a buffer of over 64 kB.
static __always_inline struct wire_size size_on_device(const struct __sk_buff* skb, enum reach reach,
                                                       const struct packet* packet) {
    const bool oversized = skb->gso_size && packet->stated_bytes <= IPV6_BYTES;
    const __u32 bytes = oversized ? skb->len - (reach == AFTER_ETHERNET ? ETHERNET_BYTES : 0) : packet->stated_bytes;
    return size_on_wire(bytes, packet->header_bytes, skb->gso_size, skb->gso_segs);
}

__noinline int parse_inner_packet(struct __sk_buff* skb, __u32 offset, struct packet* inner) {
    return inner && parse_packet(skb, ASK_KERNEL, offset, inner);
}

static __always_inline void note_uplink_device(struct __sk_buff* skb) {
    const __u32 index = skb->ifindex;
    const __u64 bit = 1ULL << (index & 63);
    if (!(uplinks_noted & bit)) {
        const __u64 device = (__u64)BPF_CORE_READ((const struct sk_buff*)address_of(skb), dev);
        bpf_map_update_elem(&uplink_devices, &index, &device, BPF_ANY);
        uplinks_noted |= bit;
    }
}

// Of a connection that may be in TIME_WAIT, where no socket's hook sees it.
static __always_inline bool may_be_closed(const struct __sk_buff* skb, const struct packet* packet,
                                          enum direction direction) {
    if (packet->stated_bytes != packet->header_bytes || direction == RECEIVED) {
        return packet->stated_bytes == packet->header_bytes && packet->tcp_flags & TCP_FIN;
    }
    const struct bpf_sock* sk = skb->sk;
    return !sk || sk->state != BPF_TCP_ESTABLISHED;
}

static __always_inline bool count_in_uplink_cache(const struct __sk_buff* skb, const struct packet* packet,
                                                  enum direction direction) {
    struct traffic_key key = {.owner = {.program = PROGRAM_UPLINK, .cgroup = skb->ifindex}};
    set_ends(&key.flow, packet, direction);
    const struct wire_size size = size_on_device(skb, AFTER_ETHERNET, packet);
    return count_in_cache(epoch & 1, CPU_CACHE_OF_UPLINKS, &key, direction, size.bytes, size.packets);
}

// The short way, for a plain packet between the same two addresses as the last.
static __always_inline bool count_plain_at_uplink(const struct __sk_buff* skb, enum direction direction) {
    struct packet packet;
    if (skb->protocol == bpf_htons(ETHERTYPE_IPV6)) {
        return parse_plain_tcp(skb, AFTER_ETHERNET, true, &packet) && !may_be_closed(skb, &packet, direction) &&
               count_in_uplink_cache(skb, &packet, direction);
    }
    if (skb->protocol != bpf_htons(ETHERTYPE_IPV4)) {
        return false;
    }
    if (parse_plain_tcp(skb, AFTER_ETHERNET, false, &packet)) {
        return !may_be_closed(skb, &packet, direction) && count_in_uplink_cache(skb, &packet, direction);
    }
    return parse_plain_udp(skb, AFTER_ETHERNET, &packet) && !is_tunnel_port(packet.destination_port) &&
           count_in_uplink_cache(skb, &packet, direction);
}

static __always_inline int count_at_uplink(struct __sk_buff* skb, enum reach reach, enum direction direction) {
    if (reach == AFTER_ETHERNET && count_plain_at_uplink(skb, direction)) {
        return NEXT_FILTER;
    }
    struct packet packet = {};
    if (!parse_on_device(skb, reach, &packet)) {
        return NEXT_FILTER;
    }
    const __u32 odd = epoch & 1;
    struct traffic_key key = {.owner = {.program = PROGRAM_UPLINK, .cgroup = skb->ifindex}};
    set_ends(&key.flow, &packet, direction);
    if (direction == SENT) {
        note_uplink_device(skb);
    }

    if (packet.protocol != TCP) {
        const __u32 offset = tunnel_offset(skb, reach, &packet);
        if (offset) {
            struct packet inner = {};
            if (parse_inner_packet(skb, offset, &inner)) {
                key.flow.local = direction == SENT ? inner.destination : inner.source;
                key.flow.port = offset;
                packet.header_bytes = offset + inner.header_bytes;
            }
        }
    } else if (may_be_closed(skb, &packet, direction)) {
        const struct closed_key closed = {key.flow.peer,
                                          direction == SENT ? packet.destination_port : packet.source_port,
                                          direction == SENT ? packet.sequence : packet.acknowledged};
        count_if_closed(odd, &closed, direction, packet.stated_bytes);
    }
    const struct wire_size size = size_on_device(skb, reach, &packet);
    count_packets(odd, CPU_CACHE_OF_UPLINKS, &key, direction, size.bytes, size.packets);
    return NEXT_FILTER;
}

SEC("tc")
int inquest_eth_out(struct __sk_buff* skb) {
    return count_at_uplink(skb, AFTER_ETHERNET, SENT);
}

SEC("tc")
int inquest_eth_in(struct __sk_buff* skb) {
    return count_at_uplink(skb, AFTER_ETHERNET, RECEIVED);
}

SEC("tc")
int inquest_any_out(struct __sk_buff* skb) {
    return count_at_uplink(skb, ASK_KERNEL, SENT);
}

SEC("tc")
int inquest_any_in(struct __sk_buff* skb) {
    return count_at_uplink(skb, ASK_KERNEL, RECEIVED);
}

// A VM's sockets are out of sight, so which end opened a flow is remembered from its first packet.
// Eviction loses only that.
struct tap_flow {
    union ip_address local;
    union ip_address peer;
    __u16 local_port;
    __u16 peer_port;
    __u32 protocol;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct tap_flow);
    __type(value, __u8);
} tap_roles SEC(".maps");

// `direction` is the VM's.
static __always_inline int count_at_tap(struct __sk_buff* skb, enum direction direction) {
    struct packet packet = {};
    __u8 first_address_byte = 0;
    // A bridge copies a broadcast to every tap, but it crossed the uplink once, for none of them in particular.
    if (!parse_on_device(skb, AFTER_ETHERNET, &packet) ||
        (direction == RECEIVED && bpf_skb_load_bytes(skb, 0, &first_address_byte, 1) == 0 && first_address_byte & 1)) {
        return NEXT_FILTER;
    }
    struct traffic_key key = {.owner = {.program = PROGRAM_TAP, .cgroup = skb->ifindex}};
    set_ends(&key.flow, &packet, direction);

    struct tap_flow flow = {.local = key.flow.local, .peer = key.flow.peer, .protocol = packet.protocol};
    if (has_ports(&packet)) {
        flow.local_port = direction == SENT ? packet.source_port : packet.destination_port;
        flow.peer_port = direction == SENT ? packet.destination_port : packet.source_port;
    }
    const __u8* known = bpf_map_lookup_elem(&tap_roles, &flow);
    __u8 role = direction == SENT ? ROLE_OPENER : ROLE_SERVER;
    if (known) {
        role = *known;
    } else {
        if (packet.protocol == TCP && (packet.tcp_flags & (TCP_SYN | TCP_ACK)) != TCP_SYN) {
            role = role_by_ports(flow.local_port, flow.peer_port);
        }
        bpf_map_update_elem(&tap_roles, &flow, &role, BPF_ANY);
    }
    set_role(&key.flow, &packet, direction, role);
    const struct wire_size size = size_on_device(skb, AFTER_ETHERNET, &packet);
    count_packets(epoch & 1, CPU_CACHE_OF_OWNERS, &key, direction, size.bytes, size.packets);
    return NEXT_FILTER;
}

SEC("tc")
int inquest_tap_in(struct __sk_buff* skb) {
    return count_at_tap(skb, SENT);
}

SEC("tc")
int inquest_tap_out(struct __sk_buff* skb) {
    return count_at_tap(skb, RECEIVED);
}

char LICENSE[] SEC("license") = "GPL";
