// Sums requests by owner, place and operation, and keeps each between its start and its end. The tables are arrays,
// which the agent maps: a hash map's look-up alone would cost as much as all the rest.
#pragma once

#include "bpf/confined.bpf.h"
#include "bpf/reading.bpf.h"
#include "io/capture/sizes.bpf.h"
#include "io/capture/tally_abi.h"
#include "owner/owner.bpf.h"

enum { MOST_PROBES = 16, PENDING_PROBES = 8, RECENT_PARTIES = 4096, SLOW_EVENTS_AN_OCTAVE = 32 };

// The bits of a place that a request keeps when it finds no room.
const volatile __u32 coarse_place = ~0U;

struct tally_state tally;

__u64 recent_parties[RECENT_PARTIES];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 2 * TALLY_ROWS);
    __type(key, __u32);
    __type(value, struct tally_row);
} tally_rows SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, PENDING_SLOTS);
    __type(key, __u32);
    __type(value, struct pending);
} pending_slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 512 * 1024);
} events SEC(".maps");

#define ADD(counter, amount) ((void)__sync_fetch_and_add(&(counter), amount))

static __always_inline __u64 spread(__u64 value, unsigned bits) {
    return (value * 0x9e3779b97f4a7c15ULL) >> (64 - bits);
}

// The place of `key` in a table of `count` keys, a power of two, or zero if there is no room. It skips those below
// `first`. The key must be odd: the agent retires an entry by making it even.
static __always_inline __u32 intern(__u64* keys, __u32 count, __u32 first, __u64 key, bool* is_new) {
#pragma nounroll
    for (__u64 probe = 0; probe < MOST_PROBES; probe++) {
        const __u64 index = ((key >> 8) + probe) & (count - 1);
        if (index < first)
            continue;
        const __u64 holder = keys[index] ?: __sync_val_compare_and_swap(&keys[index], 0, key);
        *is_new = !holder;
        if (!holder || holder == key)
            return index;
    }
    *is_new = false;
    return 0;
}

__noinline __u32 party_of(__u64 program, __u64 cgroup, __u32 uid) {
    bool is_new = false;
    const __u64 key = mix(mix(mix(0, program), cgroup), uid) | 1;
    const __u32 party = intern(tally.party_keys, PARTIES, FIRST_PARTY, key, &is_new) % PARTIES;
    if (is_new)
        tally.parties[party] = (struct owner){.program = program, .cgroup = cgroup, .uid = uid};
    return party;
}

// One word that gives the party of `subject`, for as long as its number means the same owner.
static __always_inline __u64 seal(__u64 subject, __u64 party) {
    barrier_var(party);
    party &= PARTIES - 1;
    return ((subject ^ tally.party_keys[party]) & -(__u64)PARTIES) | party;
}

__noinline __u32 name_current_party(__u64 situation) {
    struct owner who;
    if (!current_owner(current_stamp(), &who))
        return PARTY_UNKNOWN;
    if (who.program == PROGRAM_KERNEL)
        return PARTY_KERNEL;
    const __u32 party = party_of(who.program, who.cgroup, who.uid);
    if (party != PARTY_OVERFLOW && !(who.program & PROGRAM_IS_STARTING))
        recent_parties[situation % RECENT_PARTIES] = seal(situation, party);
    return party;
}

static __always_inline __u64 current_party(const struct task_struct* task) {
    const __u64 situation = mix(mix(naming_round, task->start_time + (task->self_exec_id << 48)),
                                CGROUPS_STAMP_BY(LOAD, task) + ((__u64)task->real_cred->euid.val << 32));
    const __u64 recent = recent_parties[situation % RECENT_PARTIES];
    return (seal(situation, recent) == recent ? recent : name_current_party(situation)) % PARTIES;
}

static __always_inline __u64 size_in_key(__u32 bytes) {
    const __u64 size = size_shift(bytes) - SIZE_SHIFT_OF_ZERO;
    return (size < 15 ? size : 15) << KEY_SIZE;
}

static __always_inline __u64 row_key(__u32 place, __u64 party, __u64 operation) {
    return 1ULL << KEY_IS_USED | operation << KEY_OPERATION | party << KEY_PARTY | place;
}

static __always_inline bool is_counted(__u64 key) {
    return (key >> KEY_PARTY) % PARTIES != PARTY_NOT_COUNTED;
}

__noinline __u32 row_within(__u64 key, __u64 half, __u64 first, __u64 rows) {
#pragma nounroll
    for (__u64 probe = 0; probe < MOST_PROBES; probe++) {
        __u64 index = first + ((spread(key, 16) + probe) & (rows - 1));
        barrier_var(index);
        if (index >= TALLY_LAST_ROW)
            break;
        __u64* place = &tally.row_keys[half & 1][index];
        const __u64 holder = *place ?: __sync_val_compare_and_swap(place, 0, key);
        if (!holder || holder == key)
            return index;
    }
    return TALLY_LAST_ROW;
}

static __always_inline struct tally_row* row_for(__u64 key) {
    const __u64 half = tally.epoch & 1;
    __u32 index = spread(key, 16) & (TALLY_OWNED_ROWS - 1);
    if (tally.row_keys[half][index] != key) {
        index = row_within(key, half, 0, TALLY_OWNED_ROWS);
        if (index == TALLY_LAST_ROW && !is_counted(key))
            return NULL;
        const __u64 details = (PARTIES - 1ULL) << KEY_PARTY | 15ULL << KEY_SIZE | (__u32)~coarse_place;
        if (index == TALLY_LAST_ROW)
            index = row_within(key & ~details, half, TALLY_OWNED_ROWS, TALLY_PLACE_ROWS);
    }
    index += half * TALLY_ROWS;
    return bpf_map_lookup_elem(&tally_rows, &index);
}

__noinline int report_slow(__u64 key, __u32 bytes, __u64 total_ns, __u64 queue_ns) {
    if (!is_counted(key) ||
        __sync_fetch_and_add(&tally.slow_reported[latency_bucket(total_ns) / 8 & 63], 1) >= SLOW_EVENTS_AN_OCTAVE)
        return 0;
    struct slow_event event = {TALLY_EVENT_SLOW, bytes, key, bpf_ktime_get_ns(), total_ns, queue_ns};
    bpf_ringbuf_output(&events, &event, sizeof event, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline void count_request(__u64 key, __u32 bytes, __u64 total_ns, __u64 queue_ns) {
    struct tally_row* row = row_for(key);
    if (!row)
        return;
    __u64 bucket = (__u64)latency_bucket(total_ns) - TALLY_FIRST_BUCKET;
    barrier_var(bucket);
    ADD(row->latency[bucket < TALLY_BUCKETS ? bucket : 0], 1);
    ADD(row->bytes, bytes);
    if (queue_ns == UNKNOWN_NS) {
        ADD(row->unsplit, 1);
        ADD(row->unsplit_ns, total_ns);
    } else {
        queue_ns = queue_ns < total_ns ? queue_ns : total_ns;
        ADD(row->queue_ns, queue_ns);
        if (total_ns - queue_ns <= row->least_round_trip_ns - 1)
            row->least_round_trip_ns = total_ns - queue_ns;
    }
    ADD(row->total_ns, total_ns);
    if (total_ns >= tally.slow_request_ns)
        report_slow(key, bytes, total_ns, queue_ns);
}

// For a request that found no slot, or whose end the probe missed.
__noinline int count_untimed(__u64 key, __u32 bytes) {
    struct tally_row* row = row_for(key);
    if (row) {
        ADD(row->bytes, bytes);
        ADD(row->untimed, 1);
    }
    return 0;
}

// A request may take any slot of one cache line of ids, and tries its own first. PENDING_SLOTS if none has `holder`.
static __always_inline __u32 slot_with(__u64 id, __u64 holder) {
    const __u64 home = spread(id, PENDING_BITS);
#pragma unroll
    for (__u64 probe = 0; probe < PENDING_PROBES; probe++) {
        if (tally.pending_ids[home ^ probe] == holder)
            return home ^ probe;
    }
    return PENDING_SLOTS;
}

static __always_inline __u32 slot_of(__u64 id) {
    return slot_with(id, id);
}

// Null for PENDING_SLOTS.
static __always_inline struct pending* pending_at(__u32 slot) {
    return bpf_map_lookup_elem(&pending_slots, &slot);
}

static __always_inline struct pending* take_slot(__u64 id) {
    for (int attempt = 0; attempt < 2; attempt++) {
        const __u32 slot = slot_with(id, 0);
        if (slot < PENDING_SLOTS && !__sync_val_compare_and_swap(&tally.pending_ids[slot % PENDING_SLOTS], 0, id))
            return pending_at(slot);
    }
    return NULL;
}

static __always_inline void free_slot(__u32 slot, struct pending* pending) {
    *(volatile __u64*)&pending->began_ns = 0;
    *(volatile __u64*)&tally.pending_ids[slot % PENDING_SLOTS] = 0;
}
