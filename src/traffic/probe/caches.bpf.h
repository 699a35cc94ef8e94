// The way of every packet. Few flows are busy at once, so most end in their CPU's cache, with no hashing and no shared
// cache line. The agent reads the caches with the table.
#pragma once

#include "traffic/probe/tables.bpf.h"

// `b` has no DSCP of its own.
static __always_inline bool same_key(const struct traffic_key* a, const struct traffic_key* b, __u64 dscp) {
    enum { WORDS = sizeof *a / 8, DSCP_AT = __builtin_offsetof(struct traffic_key, flow.dscp) };
    __u64 difference = 0;
#pragma unroll
    for (unsigned i = 0; i < WORDS; i++) {
        difference |= ((const __u64*)a)[i] ^ ((const __u64*)b)[i] ^ (i == DSCP_AT / 8 ? dscp << DSCP_AT % 8 * 8 : 0);
    }
    return difference == 0;
}

// The clock costs as much as the rest of the short way. Jiffies cost nothing, but are too coarse, and may stand still
// in a virtual machine. So the clock is read after as many packets as took about 0.4 ms lately.
static __always_inline bool clock_is_due(struct cpu_cache* cache) {
    return --cache->packets_left < 0 || cache->jiffy != (__u32)bpf_jiffies64();
}

static __noinline void read_clock(struct cpu_cache* cache) {
    enum { SOON_NS = 300000, MOST_PACKETS = 255, NUMBERS = 1 << (31 - WINDOW_SHIFT) };
    const __u64 now_ns = bpf_ktime_get_ns();
    const __u32 before = cache->packets_a_reading;
    cache->packets_a_reading = now_ns - cache->read_ns < SOON_NS ? (2 * before + 1) & MOST_PACKETS : before / 2;
    cache->packets_left = cache->packets_a_reading;
    cache->read_ns = now_ns;
    cache->jiffy = bpf_jiffies64();
    cache->window = NUMBERS + now_ns / WINDOW_NS % NUMBERS;
}

static __always_inline struct cpu_cache* cache_for(__u32 odd, __u32 kind, enum direction direction,
                                                   const struct traffic_key* key) {
    const __u32 index = (odd * CPU_CACHE_KINDS + kind) * 2 + direction;
    struct cpu_cache_slots* all = bpf_map_lookup_elem(&cpu_caches, &index);
    // The address's last byte is the word's highest.
    __u64 slot = (key->flow.peer.words[3] >> 24) + key->flow.port + key->flow.role + key->owner.uid;
    // Or the compiler, which knows the range better than the verifier, leaves the mask out.
    asm volatile("" : "+r"(slot));
    return all ? &all->slots[slot & (CPU_CACHE_SLOTS - 1)] : NULL;
}

// Counts the packets only if this CPU's cache is already theirs. Inlined, `key` never leaves the registers.
static __always_inline bool count_in_cache(__u32 odd, __u32 kind, const struct traffic_key* key, __u8 dscp,
                                           enum direction direction, __u32 bytes, __u32 packets) {
    struct cpu_cache* cache = cache_for(odd, kind, direction, key);
    if (!cache || !try_lock(&cache->busy)) {
        return false;
    }
    const bool joins =
        cache->packets && same_key(&cache->key, key, dscp) && (kind != CPU_CACHE_OF_OWNERS || !clock_is_due(cache));
    if (joins) {
        cache->bytes += bytes;
        cache->packets += packets;
    }
    unlock(&cache->busy);
    return joins;
}

static __always_inline void count_packets(__u32 odd, __u32 kind, const struct traffic_key* key,
                                          enum direction direction, struct wire_size size, __s64 padding) {
    struct cpu_cache* cache = cache_for(odd, kind, direction, key);
    if (!cache) {
        return;
    }
    // Busy if this program interrupted or preempted another that is using it.
    if (try_lock(&cache->busy)) {
        const __u32 window = cache->window;
        if (kind == CPU_CACHE_OF_OWNERS && clock_is_due(cache)) {
            read_clock(cache);
        }
        const bool continues = cache->window == window && same_key(&cache->key, key, 0);
        if (continues) {
            cache->bytes += size.bytes;
            cache->packets += size.packets;
            cache->padding += padding;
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
