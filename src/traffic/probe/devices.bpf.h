// Counts packets at uplinks, taps and tunnels. From Linux 6.6 the programs sit on tcx. Before that they sit on
// tracepoints: a classic tc filter needs a qdisc that other users of tc cannot share, and it outlives the agent.
#pragma once

#include "traffic/probe/nat.bpf.h"

enum { NEXT_FILTER = -1 };

// A tracepoint's program cannot be replaced in one step. While two are attached, only one may count.
const volatile __u32 generation;
__u32 live_generation;

// By index, in the agent's namespace.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
    __type(key, __u32);
    __type(value, struct watched_device);
} watched_devices SEC(".maps");
__u32 first_uplink;

static __always_inline struct watched_device find_device(__u32 index) {
    if (index == first_uplink) {
        return (struct watched_device){DEVICE_UPLINK, index};
    }
    const __u32 key = index;
    const struct watched_device* found = bpf_map_lookup_elem(&watched_devices, &key);
    return found ? *found : (struct watched_device){};
}

// A packet at a device, as either kind of hook finds it.
struct sighting {
    const void* skb;     // The hook's context, or the kernel's own struct.
    const void* header;  // What parse_packet() reads from.
    __u32 device;
    __u32 bytes;  // From the IP header on.
    __u32 gso_size;
    __u32 gso_segs;
};

static __always_inline struct sighting sighting_on_tcx(const struct __sk_buff* skb, enum reach reach) {
    const __u32 link_bytes = reach == AFTER_ETHERNET ? ETHERNET_BYTES : 0;
    return (struct sighting){skb, skb, skb->ifindex, skb->len - link_bytes, skb->gso_size, skb->gso_segs};
}

// The header's own figure leaves out the link's padding, but cannot describe a buffer of over 64 kB.
static __always_inline struct wire_size size_on_device(const struct sighting* seen, const struct packet* packet) {
    if (!seen->gso_size) {
        return (struct wire_size){packet->stated_bytes, 1};
    }
    const bool oversized = packet->stated_bytes <= IPV6_BYTES;
    return size_on_wire(oversized ? seen->bytes : packet->stated_bytes, packet->header_bytes, seen->gso_size,
                        seen->gso_segs);
}

// Of a connection that may be in TIME_WAIT, where no socket's hook sees it.
static __always_inline bool may_be_closed(const struct sighting* seen, enum reach reach, const struct packet* packet,
                                          enum direction direction) {
    if (packet->stated_bytes != packet->header_bytes || direction == RECEIVED) {
        return packet->stated_bytes == packet->header_bytes && packet->tcp_flags & TCP_FIN;
    }
    if (reach >= IN_MEMORY) {
        const struct sock* sk = ((const struct sk_buff*)seen->skb)->sk;
        return !sk || sk->__sk_common.skc_state != BPF_TCP_ESTABLISHED;
    }
    const struct bpf_sock* sk = ((const struct __sk_buff*)seen->skb)->sk;
    return !sk || sk->state != BPF_TCP_ESTABLISHED;
}

// Whether something that the host uses needs a closer look at this packet.
static __always_inline bool host_needs_closer_look(const void* skb, const void* from, enum reach reach, bool is_v6,
                                                   enum direction direction) {
    if (direction == RECEIVED || !host.any) {
        return direction == RECEIVED && host.has_ipsec;
    }
    const __u32 ip_bytes = is_v6 ? IPV6_BYTES : IPV4_BYTES;
    const __u32* words = words_in_place(from, reach, ip_bytes / 4 + 3);
    if (!words) {
        return true;
    }
    struct packet packet = {.protocol = is_v6 ? words[1] >> 16 : words[2] >> 8};
    return (host.has_guests && is_awaited(words, &packet, ip_bytes, address_of(skb))) ||
           (host.has_ipvs && has_left_ipvs(address_of(skb)));
}

// The short way, for a plain packet between two addresses that this CPU has just seen. On tcx, `seen` has only `skb`.
static __always_inline bool count_plain_at_uplink(struct sighting seen, const void* from, enum reach reach, bool is_v6,
                                                  enum direction direction) {
    if (host_needs_closer_look(seen.skb, from, reach, is_v6, direction)) {
        return false;
    }
    struct cpu_cache_slots* caches = caches_for(epoch & 1, CPU_CACHE_OF_UPLINKS, direction);
    forget_loads();
    struct packet packet;
    if (!caches || (parse_plain_tcp(from, reach, is_v6, &packet)
                        ? may_be_closed(&seen, reach, &packet, direction)
                        : is_v6 || !parse_plain_udp(from, reach, &packet) || is_tunnel_port(packet.destination_port))) {
        return false;
    }
    if (reach != IN_COPY) {
        seen = sighting_on_tcx(seen.skb, reach);
    }
    struct traffic_key key = {.owner = {.program = PROGRAM_UPLINK, .cgroup = seen.device}};
    set_ends(&key.flow, &packet, direction);
    const struct wire_size size = size_on_device(&seen, &packet);
    return count_in_cache(cache_at(caches, slot_of_key(&key)), CPU_CACHE_OF_UPLINKS, &key, packet.dscp, size.bytes,
                          size.packets);
}

__noinline int parse_inner_packet(struct __sk_buff* skb, __u32 offset, struct packet* inner) {
    return inner && parse_packet(skb, ASK_KERNEL, offset, inner);
}

__noinline int parse_in_memory(__u64 header, struct packet* packet) {
    return packet && parse_packet((const void*)header, IN_MEMORY, 0, packet);
}

// Whether IPsec has decrypted this packet. If so, `sender` is the far end of its tunnel.
__noinline int find_ipsec_sender(__u64 buffer, union ip_address* sender) {
    const struct sk_buff* skb = (const void*)buffer;
    if (!sender || !bpf_core_enum_value_exists(enum skb_ext_id, SKB_EXT_SEC_PATH)) {
        return 0;
    }
    const __u32 id = bpf_core_enum_value(enum skb_ext_id, SKB_EXT_SEC_PATH);
    if (!(BPF_CORE_READ(skb, active_extensions) >> id & 1)) {
        return 0;
    }
    const char* extensions = (const void*)BPF_CORE_READ(skb, extensions);
    __u8 words = 0;
    bpf_probe_read_kernel(&words, 1, extensions + bpf_core_field_offset(struct skb_ext, offset) + id);
    const struct xfrm_state* state = BPF_CORE_READ((const struct sec_path*)(extensions + 8L * words), xvec[0]);
    union ip_address address;
    bpf_core_read(&address, sizeof address, &state->props.saddr);
    widen_address(&address, BPF_CORE_READ(state, props.family) == AF_INET6);
    *sender = address;
    return 1;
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
__noinline int role_at_tap(const struct packet* packet, __u32 direction) {
    if (!packet) {
        return ROLE_UNKNOWN;
    }
    struct tap_flow flow = {.protocol = packet->protocol};
    flow.local = direction == SENT ? packet->source : packet->destination;
    flow.peer = direction == SENT ? packet->destination : packet->source;
    if (has_ports(packet)) {
        flow.local_port = direction == SENT ? packet->source_port : packet->destination_port;
        flow.peer_port = direction == SENT ? packet->destination_port : packet->source_port;
    }
    const __u8* known = bpf_map_lookup_elem(&tap_roles, &flow);
    if (known) {
        return *known;
    }
    __u8 role = direction == SENT ? ROLE_OPENER : ROLE_SERVER;
    if (packet->protocol == TCP && (packet->tcp_flags & (TCP_SYN | TCP_ACK)) != TCP_SYN) {
        role = role_by_ports(flow.local_port, flow.peer_port);
    }
    bpf_map_update_elem(&tap_roles, &flow, &role, BPF_ANY);
    return role;
}

// `direction` is the host's, and so the opposite of the VM's.
static __always_inline void count_at_tap(const struct sighting* seen, enum reach reach, enum direction direction) {
    const enum direction of_vm = direction == SENT ? RECEIVED : SENT;
    struct packet packet = {};
    if (!(reach == IN_MEMORY ? parse_in_memory((__u64)seen->header, &packet)
                             : parse_packet(seen->header, reach, 0, &packet))) {
        return;
    }
    if (direction == SENT && host.has_guests) {
        meet_departure(&packet, address_of(seen->skb));
    }
    const __u8 role = role_at_tap(&packet, of_vm);
    struct traffic_key key = {.owner = {.program = PROGRAM_TAP, .cgroup = seen->device}};
    set_ends(&key.flow, &packet, of_vm);
    set_role(&key.flow, &packet, of_vm, role);
    key.flow.dscp = packet.dscp;
    const struct wire_size size = size_on_device(seen, &packet);
    count_packets(epoch & 1, CPU_CACHE_OF_OWNERS, slot_of_key(&key), &key, of_vm, size, padding_if_any(size), NULL);
}

static __always_inline struct socket_state* state_of_sender(const struct sighting* seen, enum reach reach) {
    if (reach == IN_MEMORY) {
        struct sock* sk = ((const struct sk_buff*)seen->skb)->sk;
        return sk ? traced_state(sk) : NULL;
    }
    struct bpf_sock* sk = ((const struct __sk_buff*)seen->skb)->sk;
    sk = sk ? bpf_sk_fullsock(sk) : NULL;
    return sk ? find_state(sk) : NULL;
}

// IPVS sends the packets of the host's own sockets on past their cgroup's hook, so this counts them for their owner.
// `key` is only room to work in.
static __always_inline void count_after_ipvs(const struct sighting* seen, enum reach reach, const struct packet* packet,
                                             struct traffic_key* key) {
    struct socket_state* state = has_left_ipvs(address_of(seen->skb)) ? state_of_sender(seen, reach) : NULL;
    if (!state || state->traits || state->is_raw || packet->protocol != state->protocol || !has_ports(packet)) {
        return;
    }
    *key = state->key;
    if (!key->flow.detail || !is_same_address(&key->flow.wire_peer, &packet->destination)) {
        key->flow = (struct flow){};
        set_ends(&key->flow, packet, SENT);
        set_role(&key->flow, packet, SENT, ROLE_OPENER);
        // A real server's answers pass IPVS too, but also their own hook.
        if (!undo_own_nat(state, address_of(seen->skb), &key->flow, packet->destination_port, packet->is_v6) &&
            state->has_sent_plain) {
            return;
        }
        state->role = ROLE_OPENER;
        if (packet->protocol == TCP) {
            state->key.flow = key->flow;
            state->is_settled = true;
        }
    }
    const __u32 now = epoch;
    const struct wire_size size = size_on_device(seen, packet);
    state->dscp[SENT] = packet->dscp;
    follow_connection(now, state, packet, SENT, size, 0, size.bytes - size.packets * packet->header_bytes);
    add_counts(place(now & 1, SENT, packet->dscp), key, size.bytes, size.packets, padding_if_any(size));
}

// `program` is PROGRAM_UPLINK or PROGRAM_TUNNEL.
static __always_inline void count_at_device(const struct sighting* seen, enum reach reach, __u32 program,
                                            enum direction direction) {
    struct packet packet = {};
    if (!(reach == IN_MEMORY ? parse_in_memory((__u64)seen->header, &packet)
                             : parse_packet(seen->header, reach, 0, &packet))) {
        return;
    }
    const __u32 odd = epoch & 1;
    struct traffic_key key = {.owner = {.program = program, .cgroup = seen->device}};
    set_ends(&key.flow, &packet, direction);
    key.flow.dscp = packet.dscp;
    __u32 offset = 0;
    if (is_ipsec(&packet)) {
        key.flow.traits = program == PROGRAM_UPLINK ? TRAIT_IPSEC : 0;
        host.has_ipsec = true;
    } else if (direction == RECEIVED && host.has_ipsec &&
               find_ipsec_sender(address_of(seen->skb), &key.flow.wire_peer)) {
        // A tunnel's packet passes the uplink a second time, once it is decrypted.
        key.owner.program = PROGRAM_TUNNEL;
        key.flow.traits = TRAIT_IPSEC;
    } else if (packet.protocol != TCP) {
        offset = tunnel_offset(seen->header, reach, &packet);
    }

    const __u32 stated_bytes = packet.stated_bytes;
    const __u32 header_bytes = packet.header_bytes;
    if (offset) {
        packet = (struct packet){};
        if (reach == IN_MEMORY ? parse_in_memory((__u64)seen->header + offset, &packet)
                               : parse_inner_packet((struct __sk_buff*)seen->skb, offset, &packet)) {
            key.flow.wire_peer = key.flow.peer;
            key.flow.wire_protocol = key.flow.protocol;
            key.flow.peer = direction == SENT ? packet.destination : packet.source;
            key.flow.protocol = packet.protocol;
            key.flow.port = offset;
        }
    }
    if (direction == SENT && host.has_guests) {
        meet_departure(&packet, address_of(seen->skb));
    }
    if (packet.protocol == TCP && may_be_closed(seen, reach, &packet, direction)) {
        count_if_closed(place(odd, direction, packet.dscp), &key.flow.peer,
                        direction == SENT ? packet.sequence : packet.acknowledged, packet.stated_bytes);
    }
    const struct packet outer = {.stated_bytes = stated_bytes,
                                 .header_bytes = key.flow.port ? offset + packet.header_bytes : header_bytes};
    count_packets(odd, key.owner.program == PROGRAM_UPLINK ? CPU_CACHE_OF_UPLINKS : CPU_CACHE_OF_TUNNELS,
                  slot_of_key(&key), &key, direction, size_on_device(seen, &outer), 0, NULL);
    if (direction == SENT && host.has_ipvs) {
        count_after_ipvs(seen, reach, &packet, &key);
    }
}

static __always_inline int count_on_tcx(struct __sk_buff* skb, enum reach reach, enum device_use use,
                                        enum direction direction) {
    const __u32 type = skb->protocol;
    if (type != bpf_htons(ETHERTYPE_IPV4) && type != bpf_htons(ETHERTYPE_IPV6)) {
        return NEXT_FILTER;
    }
    if (use == DEVICE_UPLINK && reach == AFTER_ETHERNET) {
        // Twice, so that each family has code of its own.
        if (type == bpf_htons(ETHERTYPE_IPV4)
                ? count_plain_at_uplink((struct sighting){skb}, skb, reach, false, direction)
                : count_plain_at_uplink((struct sighting){skb}, skb, reach, true, direction)) {
            return NEXT_FILTER;
        }
        forget_loads();
    }
    const struct sighting seen = sighting_on_tcx(skb, reach);
    __u8 first_address_byte = 0;
    if (use != DEVICE_TAP) {
        count_at_device(&seen, reach, use == DEVICE_UPLINK ? PROGRAM_UPLINK : PROGRAM_TUNNEL, direction);
    } else if (direction == RECEIVED || bpf_skb_load_bytes(skb, 0, &first_address_byte, 1) != 0 ||
               !(first_address_byte & 1)) {
        // A bridge copies a broadcast to every tap, but it crossed the uplink once, for none of them in particular.
        count_at_tap(&seen, reach, direction);
    }
    return NEXT_FILTER;
}

#define ON_TCX(name, reach, use)                                \
    SEC("tc") int inquest_##name##_in(struct __sk_buff* skb) {  \
        return count_on_tcx(skb, reach, use, RECEIVED);         \
    }                                                           \
    SEC("tc") int inquest_##name##_out(struct __sk_buff* skb) { \
        return count_on_tcx(skb, reach, use, SENT);             \
    }

ON_TCX(eth, AFTER_ETHERNET, DEVICE_UPLINK)
ON_TCX(any, ASK_KERNEL, DEVICE_UPLINK)
ON_TCX(tap, AFTER_ETHERNET, DEVICE_TAP)
ON_TCX(tun, ASK_KERNEL, DEVICE_TUNNEL)

static __always_inline void read_segmentation(const struct sk_buff* skb, struct sighting* seen) {
    struct {
        __u16 size;
        __u16 count;
    } segments;
    bpf_probe_read_kernel(
        &segments, sizeof segments,
        (const char*)address_of(skb->head) + skb->end + bpf_core_field_offset(struct skb_shared_info, gso_size));
    seen->gso_size = segments.size;
    seen->gso_segs = segments.count;
}

// These tracepoints see the devices of all namespaces.
static __always_inline int count_at_tracepoint(const struct sk_buff* skb, enum direction direction) {
    if (!skb || skb->dev->nd_net.net->ns.inum != own_network || generation != live_generation) {
        return 0;
    }
    const struct watched_device device = find_device(skb->dev->ifindex);
    const __u32 use = device.use != DEVICE_PORT ? device.use : direction == RECEIVED ? DEVICE_UPLINK : 0;
    struct sighting seen = {.skb = skb, .device = device.counted_as};
    // A shaper on an ifb device hands each packet back, and so past the tracepoint a second time.
    if (!use || (bpf_core_field_exists(skb->tc_skip_classify) && BPF_CORE_READ_BITFIELD(skb, tc_skip_classify))) {
        return 0;
    }
    const __u64 data = address_of(skb->data);
    __u64 header = direction == SENT ? address_of(skb->head) + skb->network_header : data;
    __u16 type = skb->protocol;
    // A card that does not take a tag off leaves it to the kernel, which does so after this tracepoint.
    for (int tags = 0; tags < 2 && (type == bpf_htons(ETHERTYPE_VLAN) || type == bpf_htons(ETHERTYPE_OUTER_VLAN));
         tags++) {
        const __u64 tag = direction == SENT ? data + ETHERNET_BYTES + 4L * tags : header;
        __u16 inside = 0;
        bpf_probe_read_kernel(&inside, sizeof inside, (const void*)(tag + 2));
        type = inside;
        header = tag + 4;
    }
    if (type != bpf_htons(ETHERTYPE_IPV4) && type != bpf_htons(ETHERTYPE_IPV6)) {
        return 0;
    }
    seen.header = (const void*)header;
    seen.bytes = skb->len - (header - data);
    read_segmentation(skb, &seen);
    if (use == DEVICE_TAP) {
        __u8 first_address_byte = 0;
        if (direction == SENT) {
            bpf_probe_read_kernel(&first_address_byte, 1, (const void*)data);
        }
        if (!(first_address_byte & 1)) {
            count_at_tap(&seen, IN_MEMORY, direction);
        }
        return 0;
    }
    if (use == DEVICE_UPLINK) {
        __u32 words[PLAIN_WORDS];
        bpf_probe_read_kernel(words, sizeof words, seen.header);
        if (type == bpf_htons(ETHERTYPE_IPV4) ? count_plain_at_uplink(seen, words, IN_COPY, false, direction)
                                              : count_plain_at_uplink(seen, words, IN_COPY, true, direction)) {
            return 0;
        }
        forget_loads();
    }
    count_at_device(&seen, IN_MEMORY, use == DEVICE_UPLINK ? PROGRAM_UPLINK : PROGRAM_TUNNEL, direction);
    return 0;
}

SEC("tp_btf/net_dev_queue")
int device_sent(void* ctx) {
    return count_at_tracepoint(ARGUMENT(ctx, 0, struct sk_buff*), SENT);
}

SEC("tp_btf/netif_receive_skb")
int device_received(void* ctx) {
    return count_at_tracepoint(ARGUMENT(ctx, 0, struct sk_buff*), RECEIVED);
}
