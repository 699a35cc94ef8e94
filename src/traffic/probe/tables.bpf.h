// Where counts are summed. Programs write to one of two tables while the agent empties the other.
#pragma once

#include "owner/owner.bpf.h"
#include "traffic/probe/traffic_abi.h"

const volatile __u32 max_owner_rows = 32768;
const volatile __u32 max_uplink_rows = 8192;

struct traffic_counts no_counts;

// The agent adds one to switch tables. A program reads it once, and passes it on.
__u32 epoch;
struct table_use table_uses[2];

// Not an LRU: eviction would discard bytes that nobody has read, and tell no one. Not per-CPU: that would take
// half a gigabyte on a large host. The agent sizes them to the two limits above, plus rows without an owner.
struct table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct traffic_key);
    __type(value, struct traffic_counts);
} even_table SEC(".maps"), odd_table SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2 * CPU_CACHE_KINDS * 2);
    __type(key, __u32);
    __type(value, struct cpu_cache);
} cpu_caches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, struct site_prefix);
    __type(value, __u32);
} sites SEC(".maps");

static __always_inline struct traffic_counts* find_row(__u32 odd, const struct traffic_key* key) {
    return odd ? bpf_map_lookup_elem(&odd_table, key) : bpf_map_lookup_elem(&even_table, key);
}

static __always_inline __u32* owner_quota(struct table_use* use, const struct owner* owner) {
    return &use->rows_of_owner[mix(owner->program + owner->uid, owner->cgroup) & (OWNER_QUOTAS - 1)];
}

// The last third of the table is kept for coarser rows, and for owners that have few rows yet: whoever sprays ports
// or peers loses detail first.
static __always_inline bool has_room(struct table_use* use, const struct traffic_key* key) {
    enum { FEW_ROWS = 16 };
    if (key->owner.program == PROGRAM_UPLINK) {
        return key->flow.detail >= DETAIL_NO_PEER || use->uplink_rows < max_uplink_rows;
    }
    if (key->flow.detail >= DETAIL_NO_PEER) {
        return key->flow.detail == DETAIL_NO_OWNER || use->owner_rows < max_owner_rows;
    }
    const __u32 sixteenths = *owner_quota(use, &key->owner) < FEW_ROWS ? 14 : key->flow.detail == DETAIL_FULL ? 11 : 12;
    return use->owner_rows < max_owner_rows / 16 * sixteenths;
}

static __always_inline bool add_to_row(__u32 odd, const struct traffic_key* key, const struct traffic_counts* more) {
    struct table_use* use = &table_uses[odd & 1];
    struct traffic_counts* row = find_row(odd, key);
    if (!row) {
        if (!has_room(use, key)) {
            return false;
        }
        if ((odd ? bpf_map_update_elem(&odd_table, key, &no_counts, BPF_NOEXIST)
                 : bpf_map_update_elem(&even_table, key, &no_counts, BPF_NOEXIST)) == 0) {
            __sync_fetch_and_add(key->owner.program == PROGRAM_UPLINK ? &use->uplink_rows : &use->owner_rows, 1);
            __sync_fetch_and_add(owner_quota(use, &key->owner), 1);
        }
        // If another CPU was first, its row does as well.
        row = find_row(odd, key);
        if (!row) {
            return false;
        }
    }
    if (more->packets[RECEIVED]) {
        __sync_fetch_and_add(&row->bytes[RECEIVED], more->bytes[RECEIVED]);
        __sync_fetch_and_add(&row->packets[RECEIVED], more->packets[RECEIVED]);
        return true;
    }
    __sync_fetch_and_add(&row->bytes[SENT], more->bytes[SENT]);
    __sync_fetch_and_add(&row->packets[SENT], more->packets[SENT]);
    if (more->dropped_bytes | more->retransmits) {
        __sync_fetch_and_add(&row->dropped_bytes, more->dropped_bytes);
        __sync_fetch_and_add(&row->retransmits, more->retransmits);
    }
    return true;
}

// Drops the port, then the peer, then the owner. Returns false if nothing is left to drop.
static __always_inline bool coarsen(struct traffic_key* key) {
    const bool of_uplink = key->owner.program == PROGRAM_UPLINK;
    if (key->flow.detail == DETAIL_FULL && !of_uplink) {
        key->flow.port = 0;
        key->flow.detail = DETAIL_NO_PORT;
        return true;
    }
    if (key->flow.detail < DETAIL_NO_PEER) {
        struct site_prefix peer = {.bits = 128};
        __builtin_memcpy(peer.words, key->flow.peer.words, sizeof peer.words);
        const __u32* site = bpf_map_lookup_elem(&sites, &peer);
        key->flow = (struct flow){.site = site ? *site : SITE_NONE,
                                  .protocol = of_uplink ? 0 : key->flow.protocol,
                                  .role = key->flow.role,
                                  .detail = DETAIL_NO_PEER};
        return true;
    }
    if (key->flow.detail == DETAIL_NO_OWNER || of_uplink) {
        return false;
    }
    key->owner = (struct owner){.program = PROGRAM_OVERFLOW};
    key->flow.protocol = 0;
    key->flow.detail = DETAIL_NO_OWNER;
    return true;
}

// `more` is of one direction. Global, so that the verifier checks it once and not for each way that leads to it.
__noinline int add_counts(__u32 odd, const struct traffic_key* full_key, const struct traffic_counts* more) {
    if (!full_key || !more) {
        return 0;
    }
    // Linux 6.1 lets no argument of a global function go to a map.
    struct traffic_key key = *full_key;
    struct table_use* use = &table_uses[odd & 1];
    const __s64 packets = more->packets[SENT] + more->packets[RECEIVED];
#pragma nounroll
    for (int step = DETAIL_FULL; step <= DETAIL_NO_OWNER; step++) {
        if (add_to_row(odd, &key, more)) {
            return 0;
        }
        if (step == DETAIL_FULL && key.owner.program != PROGRAM_UPLINK) {
            __sync_fetch_and_add(&use->coarsened_packets, packets > 0 ? packets : 0);
        }
        if (!coarsen(&key)) {
            break;
        }
    }
    __sync_fetch_and_add(&use->uncounted_packets, packets > 0 ? packets : 0);
    return 0;
}

static __always_inline void add_packets(__u32 odd, const struct traffic_key* key, enum direction direction, __s64 bytes,
                                        __s64 packets) {
    struct traffic_counts more = {};
    more.bytes[direction] = bytes;
    more.packets[direction] = packets;
    add_counts(odd, key, &more);
}

static __always_inline bool same_key(const struct traffic_key* a, const struct traffic_key* b) {
    __u64 difference = 0;
#pragma unroll
    for (unsigned i = 0; i < sizeof *a / 8; i++) {
        difference |= ((const __u64*)a)[i] ^ ((const __u64*)b)[i];
    }
    return difference == 0;
}

// Counts the packets only if this CPU's cache is already theirs. Inlined, `key` never leaves the registers.
static __always_inline bool count_in_cache(__u32 odd, __u32 kind, const struct traffic_key* key,
                                           enum direction direction, __u32 bytes, __u32 packets) {
    const __u32 index = (odd * CPU_CACHE_KINDS + kind) * 2 + direction;
    struct cpu_cache* cache = bpf_map_lookup_elem(&cpu_caches, &index);
    if (!cache || !try_lock(&cache->busy)) {
        return false;
    }
    const bool joins = cache->packets && same_key(&cache->key, key);
    if (joins) {
        cache->bytes += bytes;
        cache->packets += packets;
    }
    unlock(&cache->busy);
    return joins;
}

// The way of every packet. Packets come in runs, so most end in this CPU's cache, with no hashing and no shared
// cache line. The agent reads the caches with the table.
static __always_inline void count_packets(__u32 odd, __u32 kind, const struct traffic_key* key,
                                          enum direction direction, __u32 bytes, __u32 packets) {
    const __u32 index = (odd * CPU_CACHE_KINDS + kind) * 2 + direction;
    struct cpu_cache* cache = bpf_map_lookup_elem(&cpu_caches, &index);
    // Busy if this program interrupted or preempted another that is using it.
    if (cache && try_lock(&cache->busy)) {
        const bool continues = same_key(&cache->key, key);
        if (continues) {
            cache->bytes += bytes;
            cache->packets += packets;
        } else {
            if (cache->packets) {
                add_packets(odd, &cache->key, direction, cache->bytes, cache->packets);
            }
            cache->key = *key;
            cache->bytes = 0;
            cache->packets = 0;
        }
        unlock(&cache->busy);
        if (continues) {
            return;
        }
    }
    add_packets(odd, key, direction, bytes, packets);
}
