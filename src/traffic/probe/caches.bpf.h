// The way of every packet. Few flows are busy at once, so most end in their CPU's cache, with no hashing and no shared
// cache line. The agent reads the caches with the table.
#pragma once

#include "traffic/probe/tables.bpf.h"

// Or the compiler keeps what it has read for later, on the stack, at a short way's cost.
static __always_inline void forget_loads(void) {
    asm volatile("" ::: "memory");
}

// `b` has no DSCP of its own. Of a plain packet at an uplink, the other words settle the wire peer and the owner.
static __always_inline bool same_key(const struct traffic_key* a, const struct traffic_key* b, __u64 dscp,
                                     bool is_plain_at_uplink) {
    enum {
        WORDS = sizeof *a / 8,
        DSCP_AT = __builtin_offsetof(struct traffic_key, flow.dscp),
        SETTLED = 1 << __builtin_offsetof(struct traffic_key, owner.program) / 8 |
                  1 << __builtin_offsetof(struct traffic_key, owner.uid) / 8 |
                  3 << __builtin_offsetof(struct traffic_key, flow.wire_peer) / 8,
    };
#pragma unroll
    for (unsigned i = 0; i < WORDS; i++) {
        if (!(is_plain_at_uplink && SETTLED >> i & 1) &&
            ((const __u64*)a)[i] != (((const __u64*)b)[i] | (i == DSCP_AT / 8 ? dscp << DSCP_AT % 8 * 8 : 0))) {
            return false;
        }
    }
    return true;
}

// The clock costs as much as the rest of the short way. Jiffies cost nothing, but are too coarse, and may stand still
// in a virtual machine. So the clock is read again after as many packets as took about 0.4 ms lately.
static __noinline __u32 read_window(struct cpu_cache* cache) {
    enum { SOON_NS = 300000, MOST_PACKETS = 255, NUMBERS = 1 << (31 - WINDOW_SHIFT) };
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u32 before = cache->packets_a_reading;
    cache->packets_a_reading = now_ns - cache->read_ns < SOON_NS ? (2 * before + 1) & MOST_PACKETS : before / 2;
    cache->read_ns = now_ns;
    cache->packets_left = cache->packets_a_reading;
    return NUMBERS + now_ns / WINDOW_NS % NUMBERS;
}

// For the short ways, which leave a new jiffy or window to count_packets().
static __always_inline bool window_goes_on(struct cpu_cache* cache) {
    if (cache->jiffy != (__u32)bpf_jiffies64()) {
        return false;
    }
    if (--cache->packets_left >= 0 || read_window(cache) == cache->window) {
        return true;
    }
    cache->packets_left = 0;
    return false;
}

static __always_inline void follow_clock(struct cpu_cache* cache) {
    if (--cache->packets_left < 0 || cache->jiffy != (__u32)bpf_jiffies64()) {
        cache->window = read_window(cache);
        cache->jiffy = bpf_jiffies64();
    }
}

static __always_inline struct cpu_cache_slots* caches_for(__u32 odd, __u32 kind, enum direction direction) {
    const __u32 index = (kind * 2 + direction) * 2 + odd;
    return bpf_map_lookup_elem(&cpu_caches, &index);
}

// Any slot may hold any key. It only has to be the same slot for the packets of one flow.
static __always_inline struct cpu_cache* cache_at(struct cpu_cache_slots* all, __u64 slot) {
    // Or the compiler, which knows the range better than the verifier, leaves the mask out.
    asm volatile("" : "+r"(slot));
    return &all->slots[slot & (CPU_CACHE_SLOTS - 1)];
}

static __always_inline __u32 last_byte(const union ip_address* address) {
    return address->words[3] >> 24;
}

static __always_inline __u32 slot_of_key(const struct traffic_key* key) {
    return last_byte(&key->flow.peer) + key->flow.port + key->flow.role + key->owner.uid;
}

// Counts the packets only if the cache is already theirs. Inlined, `key` never leaves the registers.
static __always_inline bool count_in_cache(struct cpu_cache* cache, __u32 kind, const struct traffic_key* key,
                                           __u8 dscp, __u32 bytes, __u32 packets) {
    if (!try_lock(&cache->busy)) {
        return false;
    }
    const bool joins = cache->packets && same_key(&cache->key, key, dscp, kind == CPU_CACHE_OF_UPLINKS) &&
                       (kind != CPU_CACHE_OF_OWNERS || window_goes_on(cache));
    if (joins) {
        cache->bytes += bytes;
        cache->packets += packets;
    }
    unlock(&cache->busy);
    return joins;
}

// The first words of an IPv4 datagram without options.
struct datagram_start {
    __u16 version_and_tos;
    __u16 length;
    __u16 identification;
    __u16 fragment_field;
    __u8 hops;
    __u8 protocol;
    __u16 checksum;
    __u32 source;
    union {
        __u32 destination;
        __u8 destination_bytes[4];
    };
    union {
        __u32 ports;
        __u8 port_bytes[4];
    };
};

static __always_inline __u32 slot_of_datagram(const struct packet* packet) {
    return last_byte(&packet->destination) + packet->source_port + packet->destination_port;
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
    struct cpu_cache* cache = cache_at(all, start->destination_bytes[3] + start->port_bytes[1] + start->port_bytes[3]);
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

// `repeatable` is the buffer of a datagram whose like would be counted as it is, or NULL.
static __always_inline void count_packets(__u32 odd, __u32 kind, __u32 slot, const struct traffic_key* key,
                                          enum direction direction, struct wire_size size, __s64 padding,
                                          struct __sk_buff* repeatable) {
    struct cpu_cache_slots* all = caches_for(odd, kind, direction);
    if (!all) {
        return;
    }
    struct cpu_cache* cache = cache_at(all, slot);
    // Busy if this program interrupted or preempted another that is using it.
    if (try_lock(&cache->busy)) {
        const __u32 window = cache->window;
        if (kind == CPU_CACHE_OF_OWNERS) {
            follow_clock(cache);
        }
        cache->datagram.most_bytes = 0;
        const bool continues = cache->window == window && same_key(&cache->key, key, 0, false);
        if (continues) {
            cache->bytes += size.bytes;
            cache->packets += size.packets;
            cache->padding += padding;
            if (repeatable) {
                remember_datagram(repeatable, cache);
            }
        } else {
            if (cache->packets) {
                add_counts(place(odd, direction, 0) | window << WINDOW_SHIFT, &cache->key, cache->bytes, cache->packets,
                           cache->padding);
                cache->bytes = 0;
                cache->packets = 0;
                cache->padding = 0;
            }
            cache->key = *key;
        }
        unlock(&cache->busy);
        if (continues) {
            return;
        }
    }
    add_counts(place(odd, direction, 0) | cache->window << WINDOW_SHIFT, key, size.bytes, size.packets, padding);
}
