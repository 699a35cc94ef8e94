// Counts a datagram that repeats the one before it, without a look at its socket.
#pragma once

#include "traffic/probe/caches.bpf.h"

// These two agree in the low bits, which choose the slot.
static __always_inline __u32 slot_of_datagram(const struct packet* packet) {
    return last_byte(&packet->destination) + packet->source_port + packet->destination_port;
}

static __always_inline __u32 slot_of_unparsed_datagram(const struct datagram_start* start) {
    _Static_assert(CPU_CACHE_SLOTS <= 256, "only the ports' low bytes are read");
    return start->destination_bytes[3] + start->port_bytes[1] + start->port_bytes[3];
}

// Raised when a datagram socket passes to another owner. Its earlier owner's next datagram must then take it back.
__u64 handovers;

// Lets count_repeated_datagram() take the datagrams that follow this one, which the locked cache has just counted.
static __noinline void remember_datagram(struct __sk_buff* skb, struct cpu_cache* cache) {
    // It would be in vain for sockets that take turns.
    if (cache->datagram.socket != address_of(skb->sk)) {
        cache->datagram.socket = address_of(skb->sk);
        return;
    }
    const __u64 stamp = current_stamp();
    // Another process may have taken the socket since its key was read.
    const struct owner* sender = bpf_map_lookup_elem(&owners_by_stamp, &stamp);
    if (!sender || !is_same_owner(sender, &cache->key.owner)) {
        return;
    }
    cache->datagram.stamp = current_brief_stamp() + handovers;
    const struct datagram_start* start = (const void*)words_in_place(skb, AT_START, sizeof *start / 4);
    if (start && is_plain_ipv4((const __u32*)start, UDP)) {
        cache->datagram.source = start->source;
        cache->datagram.destination = start->destination;
        cache->datagram.ports = start->ports;
        cache->datagram.version_and_tos = start->version_and_tos;
        cache->datagram.fragment_field = start->fragment_field;
        // If the route's MTU falls, the kernel clears this flag or refuses the datagram.
        const bool stays_whole = start->fragment_field & bpf_htons(DONT_FRAGMENT);
        cache->datagram.most_bytes = stays_whole && skb->len > SMALLEST_MTU ? skb->len : SMALLEST_MTU;
    }
}

// The shortest way, for a datagram that one process sends on one socket to where it sent the one before. It needs
// neither the socket's state nor a key. In each jiffy, a longer way looks at both again.
static __always_inline bool count_repeated_datagram(struct __sk_buff* skb) {
    const struct datagram_start* start = (const void*)words_in_place(skb, AT_START, sizeof *start / 4);
    if (!start || start->protocol != UDP) {
        return false;
    }
    struct cpu_cache_slots* all = caches_for(epoch & 1, CPU_CACHE_OF_OWNERS, SENT);
    if (!all) {
        return false;
    }
    struct cpu_cache* cache = cache_at(all, slot_of_unparsed_datagram(start));
    if (!try_lock(&cache->busy)) {
        return false;
    }
    const struct last_datagram* last = &cache->datagram;
    const bool repeats = address_of(skb->sk) == last->socket && start->ports == last->ports &&
                         start->destination == last->destination && start->source == last->source &&
                         start->version_and_tos == last->version_and_tos &&
                         start->fragment_field == last->fragment_field && skb->len <= last->most_bytes &&
                         !skb->gso_size && current_brief_stamp() + handovers == last->stamp && window_goes_on(cache);
    if (repeats) {
        cache->bytes += skb->len;
        cache->packets += 1;
    }
    unlock(&cache->busy);
    return repeats;
}
