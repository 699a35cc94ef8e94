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
