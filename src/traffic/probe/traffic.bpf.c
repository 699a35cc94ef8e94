// Counts every packet twice: at its socket or tap, where it has an owner, and at the uplink, where nothing escapes.
// The agent calls the difference unattributed. Observes only: every packet is let through unchanged.
#include "traffic/probe/drops.bpf.h"
#include "traffic/probe/timing.bpf.h"
#include "traffic/probe/writers.bpf.h"

enum { LET_THROUGH = 1 };

// The first packet may be a copy's, lose its note, or be answered before the note is met.
enum { CHECKS_OF_CONNECTION = 3, CHECKS_IN_EPOCH = 8 };

SEC("cgroup/sock_create")
int socket_made(struct bpf_sock* sk) {
    struct socket_state* state = make_state(sk);
    if (state) {
        describe_socket(state, address_of(sk), sk->type, sk->protocol);
        take_ownership(state, current_stamp());
    }
    return LET_THROUGH;
}

static __always_inline bool owner_stays(const struct socket_state* state) {
    return state->is_kernel || state->stamp == current_stamp();
}

static __always_inline bool host_needs_long_way(const struct __sk_buff* skb, struct packet* packet, __u32 ip_bytes,
                                                enum direction direction) {
    if (!host.any) {
        return false;
    }
    const __u32* words = words_in_place(skb, AT_START, ip_bytes / 4 + (packet->protocol == TCP ? 3 : 2));
    return host_pads() || !words || (direction == RECEIVED && is_awaited(words, packet, ip_bytes, address_of(skb)));
}

static __always_inline __u32 peer_hash(const struct flow* flow) {
    return (flow->peer.words[1] ^ flow->peer.words[3]) | 1 << 7;
}

// The short ways, for a plain packet that changes nothing about its socket. They count all or nothing.
static __always_inline bool count_plain_segment(struct __sk_buff* skb, struct socket_state* state,
                                                enum direction direction) {
    const __u32 now = epoch;
    struct cpu_cache_slots* caches = caches_for(now & 1, CPU_CACHE_OF_OWNERS, direction);
    struct packet packet;
    if (!caches || (parse_plain_tcp(skb, AT_START, false, &packet)
                        ? host_needs_long_way(skb, &packet, IPV4_BYTES, direction)
                        : !parse_plain_tcp(skb, AT_START, true, &packet) ||
                              host_needs_long_way(skb, &packet, IPV6_BYTES, direction))) {
        return false;
    }
    const __u32 payload = skb->len - packet.header_bytes;
    const bool sends_data = direction == SENT && payload > 0;
    if (packet.tcp_flags & (TCP_SYN | TCP_FIN) || (direction == RECEIVED && ends_round_trip(state, &packet)) ||
        (sends_data && (packet.sequence != state->next_sequence || timing_is_due(state) || state->heir_stamp ||
                        !owner_stays(state)))) {
        return false;
    }
    const struct wire_size size = size_on_wire(skb->len, packet.header_bytes, skb->gso_size, skb->gso_segs);
    if (!count_in_cache(cache_at(caches, slot_of_key(&state->key)), CPU_CACHE_OF_OWNERS, &state->key, packet.dscp,
                        size.bytes, size.packets)) {
        return false;
    }
    if (sends_data) {
        state->next_sequence += payload;
    } else if (payload > 0) {
        note_unread(now, state, size, 0);
    }
    return true;
}

static __always_inline bool count_plain_datagram(struct __sk_buff* skb, struct socket_state* state,
                                                 enum direction direction) {
    struct packet packet;
    if (skb->len > SMALLEST_MTU || skb->gso_size || state->needs_care || (direction == SENT && !owner_stays(state)) ||
        !parse_plain_udp(skb, AT_START, &packet)) {
        return false;
    }
    if (host_needs_long_way(skb, &packet, IPV4_BYTES, direction) || (state->traits && host.translates) ||
        (direction == SENT && !has_sent_with(state, packet.dscp))) {
        return false;
    }
    const __u32 odd = epoch & 1;
    struct traffic_key key = {.owner = owner_for(state, direction), .flow.traits = state->traits};
    set_ends(&key.flow, &packet, direction);
    set_role(&key.flow, &packet, direction, state->role);
    const __u32 slot = direction == SENT ? slot_of_datagram(&packet) : slot_of_key(&key);
    // The long way would find nothing new about a known peer.
    if (direction == SENT && !state->traits && state->last_peer == peer_hash(&key.flow) &&
        state->dscp[SENT] == packet.dscp && !is_group(&key.flow.peer)) {
        struct traffic_key whole = key;
        whole.flow.dscp = packet.dscp;
        count_packets(odd, CPU_CACHE_OF_OWNERS, slot, &whole, SENT, (struct wire_size){skb->len, 1}, 0, skb);
        return true;
    }
    struct cpu_cache_slots* caches = caches_for(odd, CPU_CACHE_OF_OWNERS, direction);
    return caches && count_in_cache(cache_at(caches, slot), CPU_CACHE_OF_OWNERS, &key, packet.dscp, skb->len, 1);
}

static __always_inline void note_device(struct socket_state* state, const struct __sk_buff* skb) {
    if (state->traits) {
        state->traits = is_behind_relay(address_of(skb)) ? TRAIT_GUEST | TRAIT_RELAYED : TRAIT_GUEST;
    }
}

// The addresses that a connected socket itself knows, before any NAT or tunnel.
static __always_inline void set_ends_of_socket(struct flow* flow, const struct bpf_sock* sk) {
    if (sk->family == AF_INET) {
        set_ipv4(&flow->local, sk->src_ip4);
        set_ipv4(&flow->peer, sk->dst_ip4);
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        flow->local.words[i] = *(volatile const __u32*)&sk->src_ip6[i];
        flow->peer.words[i] = *(volatile const __u32*)&sk->dst_ip6[i];
    }
}

static __always_inline __u32 ports_of_socket(const struct bpf_sock* sk) {
    return sk->src_port << 16 | bpf_ntohs(sk->dst_port);
}

static __always_inline __u32 ports_of_packet(const struct packet* packet, enum direction direction) {
    return direction == SENT ? (__u32)packet->source_port << 16 | packet->destination_port
                             : (__u32)packet->destination_port << 16 | packet->source_port;
}

static __always_inline void begin_connection(struct __sk_buff* skb, const struct bpf_sock* sk,
                                             struct socket_state* state) {
    struct flow* flow = &state->key.flow;
    const __u32 ports = ports_of_socket(sk);
    note_device(state, skb);
    *flow = (struct flow){.protocol = TCP, .detail = DETAIL_FULL, .traits = state->traits};
    set_ends_of_socket(flow, sk);
    if (sk->state == BPF_TCP_SYN_SENT) {
        state->role = ROLE_OPENER;
    } else if (state->role == ROLE_UNKNOWN) {
        state->role = role_of_old_connection(skb, flow, ports >> 16, ports & 0xffff, state->is_kernel);
    }
    flow->role = state->role;
    flow->port = state->role == ROLE_OPENER ? ports : ports >> 16;
    state->next_sequence = 0;
    state->timing = (struct timing){};
    state->is_settled = false;
    state->is_translated = false;
    state->checks_left = state->traits == TRAIT_GUEST ? CHECKS_OF_CONNECTION : 1;
}

// Until a connection is settled, its packets are checked for NAT. Returns whether to leave a note about this one.
static __always_inline bool check_connection(const struct bpf_sock* sk, struct socket_state* state,
                                             const struct packet* packet, enum direction direction) {
    struct flow* flow = &state->key.flow;
    if (direction == SENT && !is_same_address(&packet->destination, &flow->peer)) {
        set_wire_peer(flow, &packet->destination, packet->destination_port, state->is_kernel);
    }
    if (host.translates && state->traits == TRAIT_GUEST) {
        recall_translation(state, address_of(sk), flow, ports_of_socket(sk));
    }
    if (direction == SENT && --state->checks_left == 0) {
        state->is_settled = true;
    }
    return direction == SENT && !state->is_settled;
}

// The same for a datagram, or for a packet of a listener. `flow` has the packet's addresses.
static __always_inline bool check_datagram(struct __sk_buff* skb, const struct bpf_sock* sk, struct socket_state* state,
                                           const struct packet* packet, enum direction direction, struct flow* flow,
                                           __u32 ports) {
    const __u32 peer = peer_hash(flow);
    bool is_news = state->last_peer != peer && (direction == SENT || !state->last_peer);
    if (is_news) {
        // A server's peer may change with every datagram.
        const __u8 now = epoch;
        if (state->checks_epoch != now || !state->last_peer) {
            state->checks_epoch = now;
            state->checks_left = CHECKS_IN_EPOCH;
        }
        is_news = state->checks_left > 0;
        if (is_news) {
            state->checks_left--;
            state->last_peer = direction == SENT ? peer : 1;
        }
    }
    if (is_news) {
        note_device(state, skb);
    }
    flow->traits = state->traits;
    if (!has_ports(packet)) {
        return false;
    }
    if (direction == SENT && packet->protocol == UDP && (is_news || state->is_translated)) {
        if (undo_own_nat(state, address_of(skb), flow, packet->destination_port, packet->is_v6)) {
            return false;
        }
    }
    const bool is_guest = state->traits == TRAIT_GUEST;
    bool is_checked = !is_news && packet->protocol == UDP;
    if (is_guest ? host.translates || state->is_translated : state->is_translated && direction == RECEIVED) {
        is_checked = recall_translation(state, address_of(sk), flow, ports) && packet->protocol == UDP;
    }
    return direction == SENT && is_guest && !is_checked;
}

// IPsec's policies encrypt a packet before its socket's hook.
static __always_inline bool is_encrypted(const struct bpf_sock* sk, const struct socket_state* state,
                                         const struct packet* packet) {
    return is_ipsec(packet) && (packet->protocol != state->protocol ||
                                (packet->source_port != sk->src_port && packet->source_port == ESP_IN_UDP_PORT));
}

// The row is that of the packet inside, as far as the socket tells.
static __always_inline void describe_encrypted(const struct bpf_sock* sk, struct socket_state* state,
                                               const struct packet* packet, struct flow* flow) {
    if (state->key.flow.detail) {
        *flow = state->key.flow;
    } else {
        state->role = state->role == ROLE_UNKNOWN ? ROLE_OPENER : state->role;
        set_ends(flow, packet, SENT);
        flow->protocol = state->protocol;
        flow->role = state->role;
        if (sk->dst_port) {
            set_ends_of_socket(flow, sk);
        }
        if (state->protocol == TCP || state->protocol == UDP) {
            flow->port = state->role == ROLE_OPENER ? bpf_ntohs(sk->dst_port) : sk->src_port;
        }
    }
    flow->wire_peer = packet->destination;
    flow->traits = state->traits | TRAIT_IPSEC;
}

// A group's port is the server's, at both ends. What a subscriber's socket dropped goes to its next datagram's row.
static __always_inline void describe_multicast(__u32 now, struct socket_state* state, enum direction direction,
                                               __u32 ports, struct traffic_key* key) {
    key->flow.role = direction == SENT ? ROLE_OPENER : ROLE_SERVER;
    key->flow.port = direction == SENT ? ports : ports >> 16;
    const __u32 overflows = state->overflows;
    if (direction == RECEIVED && overflows) {
        __sync_fetch_and_add(&state->overflows, -overflows);
        add_counts(place(now & 1, MISSED, state->dscp[RECEIVED]), key, 0, overflows, 0);
    }
}

static __always_inline void count_at_socket(struct __sk_buff* skb, enum direction direction) {
    struct bpf_sock* sk = skb->sk;
    if (!sk) {
        return;
    }
    struct socket_state* state = find_state(sk);
    if (state && (state->is_settled ? count_plain_segment(skb, state, direction)
                                    : count_plain_datagram(skb, state, direction))) {
        return;
    }
    struct packet packet = {};
    if (!parse_packet(skb, AT_START, 0, &packet)) {
        return;
    }
    // Each listener gets a copy of what crossed the uplink once. Only a group's subscribers have asked for it.
    if (direction == RECEIVED && (skb->pkt_type == PACKET_BROADCAST || skb->pkt_type == PACKET_MULTICAST) &&
        (packet.protocol != UDP || !is_group(&packet.destination))) {
        return;
    }
    if (!state) {
        state = make_state(sk);
        if (!state) {
            return;
        }
        adopt_socket(state, address_of(sk));
    }
    state->dscp[direction] = packet.dscp;
    if (direction == SENT) {
        state->sent_dscps |= 1ULL << packet.dscp;
    }
    if (direction == RECEIVED && host.has_guests) {
        meet_departure(&packet, address_of(skb));
    }
    const bool encrypted = direction == SENT && is_encrypted(sk, state, &packet);
    // Behind an IPsec device, the hook sees each packet both before and after it is encrypted.
    if (state->is_ignored || (state->is_raw && !raw_socket_owns(state, &packet, direction)) ||
        (encrypted && tunnels.has_ipsec_devices && state->has_sent_plain)) {
        return;
    }

    const bool is_stream = state->protocol == TCP && !state->is_raw;
    const __u32 payload = skb->len - packet.header_bytes;
    if (direction == SENT && (!is_stream || payload > 0 || packet.tcp_flags & TCP_SYN)) {
        // IPsec hides the sequence number.
        const __u32 sequence = packet.protocol == TCP ? packet.sequence : state->next_sequence;
        const __u64 stamp =
            is_stream ? writer_of_segment(state, address_of(sk), sequence, (__s32)payload) : current_stamp();
        if (stamp != state->stamp && !state->is_kernel) {
            take_ownership(state, stamp);
        }
    }
    const bool is_connection = is_stream && sk->state != BPF_TCP_LISTEN;
    if (is_connection && (!state->key.flow.detail || (direction == SENT && sk->state == BPF_TCP_SYN_SENT))) {
        begin_connection(skb, sk, state);
    }
    if (is_connection && packet.protocol == TCP) {
        if (direction == RECEIVED && ends_round_trip(state, &packet)) {
            count_round_trip(state);
        } else if (direction == SENT && (payload > 0 || packet.tcp_flags & TCP_SYN)) {
            // A SYN has no payload.
            time_segment(state, address_of(sk), packet.sequence,
                         payload == 0 || (skb->gso_size && payload >= 2 * skb->gso_size));
        }
    }

    struct wire_size size = size_on_wire(skb->len, packet.header_bytes, skb->gso_size, skb->gso_segs);
    if (!is_stream && skb->len > SMALLEST_MTU && skb->gso_size == 0) {
        size =
            size_in_fragments(&packet, skb->len, fragment_bytes((const void*)address_of(skb), direction, packet.is_v6));
    }
    const __s64 padding = padding_if_any(size);
    const __u32 now = epoch;
    struct traffic_key key = {.owner = owner_for(state, direction)};
    __u32 ports = ports_of_packet(&packet, direction);
    bool leaves_note = false;
    if (encrypted) {
        describe_encrypted(sk, state, &packet, &key.flow);
    } else if (is_connection) {
        if (!state->is_settled) {
            leaves_note = check_connection(sk, state, &packet, direction);
            ports = ports_of_socket(sk);
        }
        follow_connection(now, state, &packet, direction, size, padding, payload);
        key.flow = state->key.flow;
    } else {
        if (is_stream || state->role == ROLE_UNKNOWN) {
            state->role = direction == SENT && !is_stream ? ROLE_OPENER : ROLE_SERVER;
        }
        set_ends(&key.flow, &packet, direction);
        set_role(&key.flow, &packet, direction, state->role);
        leaves_note = check_datagram(skb, sk, state, &packet, direction, &key.flow, ports);
        if (key.flow.protocol == UDP && is_group(direction == SENT ? &key.flow.peer : &key.flow.local)) {
            describe_multicast(now, state, direction, ports, &key);
        }
    }
    key.flow.dscp = packet.dscp;
    if (direction == SENT && !encrypted) {
        state->has_sent_plain = true;
    }
    if (leaves_note) {
        note_departure(state, address_of(sk), &key, ports, fingerprint_of(&packet, address_of(skb)), now, size,
                       padding);
    }
    const bool sends_datagram = direction == SENT && packet.protocol == UDP;
    const bool is_repeatable =
        sends_datagram && size.packets == 1 && !key.flow.traits && !state->needs_care && !host_pads();
    count_packets(now & 1, CPU_CACHE_OF_OWNERS, sends_datagram ? slot_of_datagram(&packet) : slot_of_key(&key), &key,
                  direction, size, padding, is_repeatable ? skb : NULL);
}

SEC("cgroup_skb/egress")
int socket_sent(struct __sk_buff* skb) {
    if (!count_repeated_datagram(skb)) {
        forget_loads();
        count_at_socket(skb, SENT);
    }
    return LET_THROUGH;
}

SEC("cgroup_skb/ingress")
int socket_received(struct __sk_buff* skb) {
    count_at_socket(skb, RECEIVED);
    return LET_THROUGH;
}

// Also with an empty queue, what is written may leave later: behind a cork, MSG_MORE or a page of sendfile.
static __always_inline int note_write(struct sock* sk) {
    struct socket_state* state = task_is_in_scope() && sk ? traced_state(sk) : NULL;
    if (state && !state->is_kernel) {
        const __u64 stamp = current_stamp();
        if (stamp != last_writer(state)) {
            become_heir(state, stamp, address_of(sk));
        }
    }
    return 0;
}

// Since 6.16.
SEC("tp_btf/tcp_sendmsg_locked")
int stream_written(void* ctx) {
    return note_write(ARGUMENT(ctx, 0, struct sock*));
}

// Before 6.16. Every way of writing TCP calls it, sendfile and splice included.
SEC("fentry/tcp_rate_check_app_limited")
int tcp_written(void* ctx) {
    return note_write(ARGUMENT(ctx, 0, struct sock*));
}

// Every way of reading TCP passes here, splice included.
SEC("tp_btf/tcp_rcv_space_adjust")
int stream_read(void* ctx) {
    struct sock* sk = ARGUMENT(ctx, 0, struct sock*);
    struct socket_state* state = task_is_in_scope() && sk ? traced_state(sk) : NULL;
    if (!state) {
        return 0;
    }
    // A driver such as iSCSI's reads as a segment arrives, without the socket's lock. The current task is a bystander.
    const __u64 stamp = state->is_kernel ? state->stamp : current_stamp();
    if (stamp != state->stamp && BPF_CORE_READ(sk, sk_lock.owned)) {
        take_ownership_as_reader(state, stamp, address_of(sk));
    }
    state->unread_bytes = 0;
    state->unread_packets = 0;
    state->unread_padding = 0;
    return 0;
}

static __always_inline int note_datagram_read(struct sock* sk) {
    struct socket_state* state = task_is_in_scope() && sk && sk->sk_type != SOCK_STREAM ? traced_state(sk) : NULL;
    if (state && !state->is_kernel) {
        const __u64 stamp = current_stamp();
        if (stamp != (state->reader_stamp ?: state->stamp)) {
            become_reader(state, stamp);
        }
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

SEC("tp_btf/udp_fail_queue_rcv_skb")
int datagram_refused(void* ctx) {
    struct sock* sk = ARGUMENT(ctx, 1, struct sock*);
    struct socket_state* state = sk && socket_is_in_scope(sk) ? traced_state(sk) : NULL;
    if (state && generation == live_generation) {
        __sync_fetch_and_add(&state->overflows, 1);
    }
    return 0;
}

SEC("tp_btf/inet_sock_set_state")
int connection_changed(void* ctx) {
    struct sock* sk = ARGUMENT(ctx, 0, struct sock*);
    if (!sk || !socket_is_in_scope(sk) || ARGUMENT(ctx, 1, int) != BPF_TCP_FIN_WAIT2 ||
        ARGUMENT(ctx, 2, int) != BPF_TCP_CLOSE) {
        return 0;
    }
    const struct socket_state* state = traced_state(sk);
    if (state && state->key.flow.protocol == TCP && !state->peer_has_closed) {
        const struct flow* flow = &state->key.flow;
        const bool is_translated = is_set(&flow->wire_peer);
        const struct closed_key key = {is_translated ? flow->wire_peer : flow->peer,
                                       BPF_CORE_READ((const struct tcp_sock*)address_of(sk), snd_nxt)};
        bpf_map_update_elem(&closed_connections, &key, &state->key, BPF_ANY);
    }
    return 0;
}

char LICENSE[] SEC("license") = "GPL";
