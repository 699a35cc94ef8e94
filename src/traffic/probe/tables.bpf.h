// Where counts are summed. Programs write to one of two tables while the agent empties the other.
#pragma once

#include "owner/owner.bpf.h"
#include "traffic/probe/packet.bpf.h"

const volatile __u32 max_owner_rows = 32768;
const volatile __u32 max_device_rows = 8192;

struct traffic_counts no_counts;

// The agent adds one to switch tables. A program reads it once, and passes it on.
__u32 epoch;
struct table_use table_uses[2];
struct listed_rows listed_rows[2];

union host_setup host;
struct tunnel_settings tunnels;

// Not an LRU: eviction would discard bytes that nobody has read, and tell no one. Not per-CPU: that would take
// half a gigabyte on a large host. The agent sizes them to the two limits above, plus rows without an owner.
struct table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct traffic_key);
    __type(value, struct traffic_counts);
} even_table SEC(".maps"), odd_table SEC(".maps");

// By a key that has only an owner and a site. Without room here, an owner's peak is that of its busiest row.
struct windows_table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __type(key, struct traffic_key);
    __type(value, struct window_sums);
} even_windows SEC(".maps"), odd_windows SEC(".maps");

struct window_sums no_sums;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2 * CPU_CACHE_KINDS * 2);
    __type(key, __u32);
    __type(value, struct cpu_cache_slots);
} cpu_caches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, struct site_prefix);
    __type(value, __u32);
} sites SEC(".maps");

// Or the compiler, which knows the range better than the verifier, leaves the mask out.
static __always_inline __u64 lowest_bit(__u64 value) {
    asm volatile("" : "+r"(value));
    return value & 1;
}

static __always_inline struct table_use* use_of(__u32 odd) {
    return &table_uses[lowest_bit(odd)];
}

static __always_inline struct traffic_counts* find_row(__u32 odd, const struct traffic_key* key) {
    return odd ? bpf_map_lookup_elem(&odd_table, key) : bpf_map_lookup_elem(&even_table, key);
}

static __always_inline __u32* owner_quota(struct table_use* use, const struct owner* owner) {
    return &use->rows_of_owner[mix(owner->program + owner->uid, owner->cgroup) & (OWNER_QUOTAS - 1)];
}

static __always_inline bool is_of_device(const struct traffic_key* key) {
    return key->owner.program - PROGRAM_UPLINK <= PROGRAM_TUNNEL - PROGRAM_UPLINK;
}

// The last third of the table is kept for coarser rows, and for owners that have few rows yet: whoever sprays ports
// or peers loses detail first.
static __always_inline bool has_room(struct table_use* use, const struct traffic_key* key) {
    enum { FEW_ROWS = 16 };
    if (is_of_device(key)) {
        return key->flow.detail >= DETAIL_NO_PEER || use->device_rows < max_device_rows;
    }
    if (key->flow.detail >= DETAIL_NO_PEER) {
        return key->flow.detail == DETAIL_NO_OWNER || use->owner_rows < max_owner_rows;
    }
    const __u32 sixteenths = *owner_quota(use, &key->owner) < FEW_ROWS ? 14 : key->flow.detail == DETAIL_FULL ? 11 : 12;
    return use->owner_rows < max_owner_rows / 16 * sixteenths;
}

static __always_inline __u16 site_of(const struct flow* flow) {
    struct site_prefix peer = {.bits = 128};
    const union ip_address address = is_set(&flow->wire_peer) ? flow->wire_peer : flow->peer;
    __builtin_memcpy(peer.words, address.words, sizeof peer.words);
    const __u32* site = bpf_map_lookup_elem(&sites, &peer);
    // What a relay carries is counted at the relay.
    return flow->traits & TRAIT_RELAYED ? SITE_ON_HOST : site ? *site : SITE_NONE;
}

// Drops the port, then the peer, then the owner. Returns false if nothing is left to drop.
static __always_inline bool coarsen(struct traffic_key* key) {
    const bool of_device = is_of_device(key);
    if (key->flow.detail == DETAIL_FULL && !of_device) {
        key->flow.port = 0;
        key->flow.detail = DETAIL_NO_PORT;
        return true;
    }
    if (key->flow.detail < DETAIL_NO_PEER) {
        const __u16 id = site_of(&key->flow);
        const __u8 protocol = of_device ? 0 : key->flow.protocol;
        const __u8 role = of_device ? ROLE_UNKNOWN : key->flow.role;
        key->flow = (struct flow){.site = id, .protocol = protocol, .role = role, .detail = DETAIL_NO_PEER};
        return true;
    }
    if (key->flow.detail == DETAIL_NO_OWNER || of_device) {
        return false;
    }
    key->owner = (struct owner){.program = PROGRAM_OVERFLOW};
    key->flow.protocol = 0;
    key->flow.detail = DETAIL_NO_OWNER;
    return true;
}

static __always_inline struct traffic_counts* make_row(__u32 odd, const struct traffic_key* key) {
    struct table_use* use = use_of(odd);
    if (has_room(use, key) && (odd ? bpf_map_update_elem(&odd_table, key, &no_counts, BPF_NOEXIST)
                                   : bpf_map_update_elem(&even_table, key, &no_counts, BPF_NOEXIST)) == 0) {
        __u64 row = use->owner_rows + use->device_rows;
        asm volatile("" : "+r"(row));
        if (row < LISTED_ROWS) {
            listed_rows[lowest_bit(odd)].keys[row] = *key;
        }
        __sync_fetch_and_add(is_of_device(key) ? &use->device_rows : &use->owner_rows, 1);
        __sync_fetch_and_add(owner_quota(use, &key->owner), 1);
    }
    // A row that was there first does as well.
    return find_row(odd, key);
}

// What add_counts() adds to. The first two are the directions.
// ROUND_TRIP takes microseconds as its bytes, and those that it spent in queues as its packets. WAITED takes
// microseconds as its bytes.
enum tally { DROPPED = 2, RETRANSMITTED, ROUND_TRIP, WAITED, MISSED };

// A function has at most five arguments, so `where` holds several, from its lowest bit up: the table, the tally, a DSCP
// to put into the key, and the window's number.
enum { TALLY_SHIFT = 1, DSCP_SHIFT = 4, WINDOW_SHIFT = 10 };

static __always_inline __u32 place(__u32 odd, __u32 tally, __u32 dscp) {
    return odd | tally << TALLY_SHIFT | dscp << DSCP_SHIFT;
}

static __always_inline __u32 tally_of(__u32 where) {
    return where >> TALLY_SHIFT & 7;
}

// `key` is on the stack, and may be coarsened.
static __noinline struct traffic_counts* make_any_row(__u32 where, struct traffic_key* key, __s64 packets) {
    const __s64 on_wire = tally_of(where) < DROPPED && packets > 0 ? packets : 0;
#pragma nounroll
    for (int step = DETAIL_FULL; step <= DETAIL_NO_OWNER; step++) {
        // Or the compiler keeps the address of each field on the stack, which is short.
        asm volatile("" : "+r"(key), "+r"(where));
        struct traffic_counts* row = make_row(where & 1, key);
        if (row) {
            return row;
        }
        if (step == DETAIL_FULL && !is_of_device(key)) {
            __sync_fetch_and_add(&use_of(where)->coarsened_packets, on_wire);
        }
        if (!coarsen(key)) {
            break;
        }
    }
    __sync_fetch_and_add(&use_of(where)->uncounted_packets, on_wire);
    return NULL;
}

// Ends the row's window, and adds it to its owner's. `key` is on the stack, and is used up.
static __noinline void turn_window(__u32 where, struct traffic_key* key, struct traffic_counts* row) {
    if (!try_lock(&row->is_turning)) {
        return;
    }
    const __u64 way = lowest_bit(tally_of(where));
    struct window* window = &row->windows[way];
    const __u32 number = window->number;
    const __u32 bytes = window->bytes;
    window->number = where >> WINDOW_SHIFT;
    __sync_fetch_and_add(&window->bytes, -bytes);
    window->most_bytes = bytes > window->most_bytes ? bytes : window->most_bytes;
    unlock(&row->is_turning);
    if (bytes == 0) {
        return;
    }
    key->flow = (struct flow){.site = key->flow.detail >= DETAIL_NO_PEER ? key->flow.site : site_of(&key->flow)};
    struct window_sums* sums;
    if (where & 1) {
        sums = bpf_map_lookup_elem(&odd_windows, key);
        if (!sums) {
            bpf_map_update_elem(&odd_windows, key, &no_sums, BPF_NOEXIST);
            sums = bpf_map_lookup_elem(&odd_windows, key);
        }
    } else {
        sums = bpf_map_lookup_elem(&even_windows, key);
        if (!sums) {
            bpf_map_update_elem(&even_windows, key, &no_sums, BPF_NOEXIST);
            sums = bpf_map_lookup_elem(&even_windows, key);
        }
    }
    if (sums) {
        __sync_fetch_and_add(&sums->bytes[way][number & (WINDOWS - 1)], bytes);
    }
}

static __always_inline void add_to_row(__u32 where, struct traffic_key* key, __s64 bytes, __s64 packets,
                                       __s64 padding) {
    const __u32 tally = tally_of(where);
    key->flow.dscp |= where >> DSCP_SHIFT & 63;
    struct traffic_counts* row = find_row(where & 1, key);
    if (!row) {
        row = make_any_row(where, key, packets);
    }
    if (!row) {
        return;
    }
    if (tally < DROPPED) {
        const __u64 way = lowest_bit(tally);
        __sync_fetch_and_add(&row->bytes[way], bytes);
        __sync_fetch_and_add(&row->packets[way], packets);
        if (padding) {
            __sync_fetch_and_add(&row->padding[way], padding);
        }
        if (where >> WINDOW_SHIFT) {
            struct window* window = &row->windows[way];
            if (window->number != where >> WINDOW_SHIFT) {
                turn_window(where, key, row);
            }
            __sync_fetch_and_add(&window->bytes, bytes);
        }
    } else if (tally == DROPPED) {
        __sync_fetch_and_add(&row->bytes[SENT], -bytes);
        __sync_fetch_and_add(&row->packets[SENT], -packets);
        __sync_fetch_and_add(&row->dropped_bytes, bytes);
    } else if (tally == RETRANSMITTED) {
        __sync_fetch_and_add(&row->retransmits, packets);
    } else if (tally == WAITED) {
        __sync_fetch_and_add(&row->waiting_us, bytes);
    } else if (tally == MISSED) {
        __sync_fetch_and_add(&row->missed_packets, packets);
    } else if (!row->least_rtt_us || bytes < row->least_rtt_us) {
        row->least_rtt_us = bytes;
        row->queue_us = packets;
    }
}

// These two are global, so that the verifier checks them once and not for each way that leads to them.
__noinline int add_counts_of(__u32 where, const struct traffic_key* key, __s64 bytes, __s64 packets, __s64 padding) {
    if (key) {
        // Linux 6.1 lets no argument of a global function go to a map.
        struct traffic_key copy = *key;
        add_to_row(where, &copy, bytes, packets, padding);
    }
    return 0;
}

__noinline int add_counts_at(__u32 where, __u64 key, __s64 bytes, __s64 packets, __s64 padding) {
    if (!has_typed_task) {
        struct traffic_key copy;
        bpf_probe_read_kernel(&copy, sizeof copy, (const void*)key);
        add_to_row(where, &copy, bytes, packets, padding);
    }
    return 0;
}

// On Linux 5.10 a global function takes only numbers.
static __always_inline void add_counts(__u32 where, const struct traffic_key* key, __s64 bytes, __s64 packets,
                                       __s64 padding) {
    if (has_typed_task) {
        add_counts_of(where, key, bytes, packets, padding);
    } else {
        add_counts_at(where, address_of(key), bytes, packets, padding);
    }
}

static __always_inline bool host_pads(void) {
    return host.has_ipsec | host.has_wireguard;
}

// WireGuard pads to 16 bytes but not past its MTU. ESP pads the packet and two bytes of its own to the cipher's block.
static __always_inline __s64 padding_of_one(__u32 bytes) {
    const __u32 room = tunnels.wireguard_mtu - bytes;
    const __u32 to_16 = -bytes & 15;
    return (to_16 < room ? to_16 : room) | (__s64)(-(bytes + 2) & (tunnels.esp_block_bytes - 1)) << 32;
}

// Whether a packet goes through a tunnel is known only later, and by then only sums are left.
__noinline __s64 padding_of(__u32 bytes, __u32 packets, __u32 full_bytes) {
    return (packets - 1) * padding_of_one(full_bytes) + padding_of_one(bytes - (packets - 1) * full_bytes);
}

static __always_inline __s64 padding_if_any(struct wire_size size) {
    return host_pads() ? padding_of(size.bytes, size.packets, size.full_bytes) : 0;
}
