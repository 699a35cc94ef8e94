// What tally.bpf.h and the agent exchange. Valid C and C++.
#pragma once

#include <linux/types.h>

#include "core/histogram_abi.h"
#include "owner/owner_abi.h"

enum {
    // A party is the number of an owner. The first few stand for none.
    PARTY_OVERFLOW = 0,
    PARTY_KERNEL = 1,
    PARTY_UNKNOWN = 2,
    PARTY_NOT_COUNTED = 3,
    FIRST_PARTY = 4,
    PARTIES = 4096,

    // Each epoch (one tick) has its own rows. A request that finds no room drops its owner and size, and then all else.
    TALLY_OWNED_ROWS = 1024,
    TALLY_PLACE_ROWS = 256,
    TALLY_LAST_ROW = TALLY_OWNED_ROWS + TALLY_PLACE_ROWS,
    TALLY_ROWS = TALLY_LAST_ROW + 1,

    // The first takes all below a microsecond.
    TALLY_FIRST_BUCKET = 63,
    TALLY_BUCKETS = (int)LATENCY_BUCKETS - TALLY_FIRST_BUCKET,

    PENDING_BITS = 15,
    PENDING_SLOTS = 1 << PENDING_BITS,

    // Where the parts of a row's key begin. Its low half is the place, which like the operation and the error is a
    // number of the probe's own. A size of N means up to 2 to the power of N + 11 bytes.
    KEY_PARTY = 32,
    KEY_OPERATION = 44,
    KEY_SIZE = 51,
    KEY_ERROR = 55,
    KEY_IS_USED = 63,
    SIZE_SHIFT_OF_ZERO = 11,

    TALLY_EVENT_SLOW = 1,
};

// The uid of an owner of whom only the cgroup is known.
#define UNKNOWN_UID 0xffffffffU

// The queue's time of a request that could not be split.
#define UNKNOWN_NS (~0ULL)

struct tally_row {
    __u64 bytes;
    __u64 total_ns;
    __u64 queue_ns;
    __u64 unsplit_ns;
    __u64 least_round_trip_ns;
    __u32 unsplit;
    __u32 untimed;  // They are in no bucket, and in no sum of times.
    __u32 latency[TALLY_BUCKETS];
};

// A request between its start and its end.
struct pending {
    __u64 began_ns;  // Zero while the slot is free or being filled.
    __u64 key;

    // By these two, the probe can tell later whether the request still exists.
    __u64 object;
    __u64 proof;

    __u64 held_ns;    // By a limit. UNKNOWN_NS while it still is.
    __u64 queued_ns;  // When it entered its last queue.
    __u64 issued_ns;  // When it left that, zero, or UNKNOWN_NS.
    __u32 bytes;
    __u32 detail;  // The probe's own.
};

struct tally_state {
    __u32 epoch;
    __u64 slow_request_ns;
    __u32 slow_reported[64];  // By the octave of their latency, so that the slowest always find room.
    __u64 row_keys[2][TALLY_ROWS];
    __u64 pending_ids[PENDING_SLOTS];
    __u64 party_keys[PARTIES];
    struct owner parties[PARTIES];
};

struct slow_event {
    __u32 kind;
    __u32 bytes;
    __u64 key;
    __u64 ended_ns;
    __u64 total_ns;
    __u64 queue_ns;
};
