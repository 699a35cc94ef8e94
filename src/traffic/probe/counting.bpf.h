// The general way from a packet to its row: through the CPU's cache, or past it to the table.
#pragma once

#include "traffic/probe/repeats.bpf.h"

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
