// Both counts of a packet are taken before the device's queue, so what that drops is taken off both.
#pragma once

#include "traffic/probe/devices.bpf.h"

// Their numbers differ from kernel to kernel.
const volatile __u8 is_qdisc_drop[MAX_DROP_REASONS];

__noinline int count_drop(const struct socket_state* state, __u64 buffer) {
    const struct sk_buff* skb = (const void*)buffer;
    const __u64 head = (__u64)BPF_CORE_READ(skb, head);
    const __u64 header = head + BPF_CORE_READ(skb, network_header);
    struct packet packet = {};
    if (!state || state->is_ignored || !parse_in_memory(header, &packet)) {
        return 0;
    }
    const struct skb_shared_info* shared = (const void*)(head + BPF_CORE_READ(skb, end));
    const __u32 bytes = BPF_CORE_READ(skb, len) - (header - (__u64)BPF_CORE_READ(skb, data));
    const struct wire_size size =
        size_on_wire(bytes, packet.header_bytes, BPF_CORE_READ(shared, gso_size), BPF_CORE_READ(shared, gso_segs));

    struct traffic_key key = state->key;
    if (!key.flow.detail) {
        // Fragments and a tunnel's packets do not say which of the owner's rows they were counted in.
        if (packet.protocol != state->protocol || (has_ports(&packet) && !packet.source_port) ||
            (host.any && state->needs_care)) {
            return 0;
        }
        set_ends(&key.flow, &packet, SENT);
        set_role(&key.flow, &packet, SENT, state->role);
        key.flow.traits = state->traits;
    } else if (packet.protocol != TCP) {
        // The size is that on the wire already, as it is for what IPsec has encrypted.
        key.flow.wire_peer = packet.destination;
        key.flow.traits |= TRAIT_IPSEC;
    }
    const __u32 odd = epoch & 1;
    // Any other mark was put on after the socket's hook.
    const __u8 dscp = has_sent_with(state, packet.dscp) ? packet.dscp : state->dscp[SENT];
    add_counts(place(odd, DROPPED, dscp), &key, size.bytes, size.packets, 0);

    const struct net_device* device = BPF_CORE_READ(skb, dev);
    const __u32 index = BPF_CORE_READ(device, ifindex);
    if (BPF_CORE_READ(device, nd_net.net, ns.inum) == own_network && find_device(index).use == DEVICE_UPLINK) {
        key = (struct traffic_key){.owner = {.program = PROGRAM_UPLINK, .cgroup = index}};
        set_ends(&key.flow, &packet, SENT);
        add_counts(place(odd, DROPPED, packet.dscp), &key, size.bytes, size.packets, 0);
        __sync_fetch_and_add(&use_of(odd)->owned_drops, 1);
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

// Since 5.18.
SEC("tp_btf/kfree_skb")
int packet_dropped(void* ctx) {
    const struct sk_buff* skb = ARGUMENT(ctx, 0, struct sk_buff*);
    const __u64 reason = ARGUMENT(ctx, 2, __u32);
    struct sock* sk = skb ? skb->sk : NULL;
    if (sk && socket_is_in_scope(sk) && was_dropped_by_qdisc(skb, reason) && generation == live_generation) {
        count_drop(traced_state(sk), address_of(skb));
    }
    return 0;
}

// Returns the next buffer of the list.
__noinline __u64 count_listed_drop(__u64 buffer) {
    const struct sk_buff* skb = (const void*)buffer;
    const struct sock* sk = BPF_CORE_READ(skb, sk);
    // The lists of a buffer's fragments are freed the same way, but have no link header.
    if (sk && socket_is_in_scope(sk) && BPF_CORE_READ(skb, skb_iif) == 0 &&
        BPF_CORE_READ(skb, data) < BPF_CORE_READ(skb, head) + BPF_CORE_READ(skb, network_header)) {
        count_drop(state_at((__u64)sk), buffer);
    }
    return (__u64)BPF_CORE_READ(skb, next);
}

// Before 5.18, kfree_skb gives no reason, and drivers call it for packets that they have sent. A qdisc frees a list.
SEC("fentry/kfree_skb_list")
int packets_dropped(void* ctx) {
    __u64 buffer = address_of(ARGUMENT(ctx, 0, struct sk_buff*));
#pragma nounroll
    for (int i = 0; i < 128 && buffer && generation == live_generation; i++) {
        buffer = count_listed_drop(buffer);
    }
    return 0;
}
