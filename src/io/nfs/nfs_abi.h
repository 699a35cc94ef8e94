// The only definition of what nfs.bpf.c and the agent exchange. Valid C and C++.
#pragma once

#include <linux/types.h>

#include "core/histogram_abi.h"
#include "io/remote/rpc_abi.h"
#include "owner/owner_abi.h"

enum {
    // Each epoch (one tick) has its own rows. A request that finds no room drops its file, then its owner, then
    // its operation and server, but is always counted.
    NFS_FILE_ROWS = 2048,
    NFS_PARTY_ROWS = 1024,
    NFS_OPERATION_ROWS = 128,
    NFS_LAST_ROW = NFS_FILE_ROWS + NFS_PARTY_ROWS + NFS_OPERATION_ROWS,
    NFS_ROWS = NFS_LAST_ROW + 1,
    RPC_LAST_ROW = 1024,
    RPC_ROWS = RPC_LAST_ROW + 1,

    // No server answers within 8 microseconds, so rows leave out the buckets below.
    NFS_FIRST_BUCKET = 88,
    NFS_BUCKETS = (int)LATENCY_BUCKETS - NFS_FIRST_BUCKET,

    // The file number of a request that concerns no file, as opposed to one whose file found no room.
    NFS_NO_FILE = 0x7fffffff,

    // Errors of a request in flight that no reply carries as a status.
    NFS_WAITS_FOR_LOCK = 20001,
    NFS_LOCKD_IN_GRACE = 20002,

    NFS_PATH_BYTES = 4096,
    NFS_NAME_BYTES = 256,
};

// What a kernel may keep the probe from seeing, without stopping it.
enum nfs_detail {
    NFS_DETAIL_MOUNTS = 1,
    NFS_DETAIL_MOUNTS_OF_METADATA = 2,
    NFS_DETAIL_FILES_OF_METADATA = 4,
    NFS_DETAIL_IN_FLIGHT = 8,
    NFS_DETAIL_WAITING = 16,
    NFS_DETAIL_TCP = 32,
    NFS_DETAIL_LOCKS = 64,
};

// A subject is whom and what a request was for: a party's number in the high half, a file's in the low half.
// A party is an owner at one mount. Zero is "no room to name it".
struct nfs_row {
    __u64 bytes;
    __u64 total_ns;
    __u64 round_trip_ns;
    __u64 unanswered_ns;  // The part of total_ns of calls that ended without a reply.
    __u64 held_ns;        // The part of total_ns that answered calls spent waiting after a "try later".
    __u64 wire_sent_bytes;
    __u64 wire_received_bytes;
    __u64 oldest_ns;
    __u64 in_flight_bytes;  // That reads and writes which have not ended have asked to move.
    __u32 in_flight;
    __u32 retransmits;
    __u32 unanswered;
    __u32 latency[NFS_BUCKETS];

    __u16 error;
    __u16 size_shift;  // Reads and writes had at most 2 to this power of bytes. Zero for other calls, or if unknown.
    __u32 network_namespace;
    __u64 subject;
    struct rpc_peer server;
    char operation[RPC_LABEL_BYTES];
};

// Two CPUs may write a pair at once. Because `check` is key ^ value, a torn one matches nothing.
struct checked_pair {
    __u64 check;
    __u64 value;
};

// A request that waits between two tries, or for a lock.
struct hold {
    __u64 key;  // Zero if it is free.
    __u64 subject;
    __u64 client;
    __u64 transport;
    __u64 procedure;
    __u64 thread;  // That sleeps until the next try, or zero.
    __u64 thread_start;
    __u64 lock;
    __s64 began_ns;
    __s64 tried_ns;  // The last refusal. For a lock, the start of a call to lockd that is on its way, or zero.
    __u32 variant;
    __u32 is_listed;  // This survey has met its task.
};

struct list_walk {
    __u64 head;  // Zero once the walk has ended.
    __u64 node;
};

enum nfs_event_kind { NFS_EVENT_PARTY = 1, NFS_EVENT_FILE, NFS_EVENT_SLOW };

enum nfs_name_flags {
    NFS_HAS_PATH = 1,
    NFS_PATH_IS_CUT = 2,
    NFS_PATH_IN_EXPORT = 4,  // It did not lead to the root of a mount.
    NFS_HAS_OWNER = 8,
    NFS_BEGAN_UNSEEN = 16,
};

// Followed by a path's names, leaf first, each ending in a zero byte: a party's mount point, or a file within it.
struct nfs_name_event {
    __u32 kind;
    __u32 number;
    __u32 flags;
    __u32 path_bytes;
    __u64 file_bytes;  // A file's size, or 0.
    struct owner owner;
};

struct nfs_slow_event {
    __u32 kind;
    __s32 status;
    __u64 subject;
    __u64 ended_ns;
    __u64 total_ns;
    __u64 round_trip_ns;
    __u32 bytes;
    __u32 network_namespace;
    struct rpc_peer server;
    char operation[RPC_LABEL_BYTES];
};
