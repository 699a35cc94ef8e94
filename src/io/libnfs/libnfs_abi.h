// What the probes of libnfs and the agent exchange. Valid C and C++.
//
// In a row's key, the place is a file's number above a connection's. The operation is a procedure of NFS 3, or
// LIBNFS_VERSION_4 plus an operation of NFS 4. The error is a status, from 10000 on less LIBNFS_HIGH_STATUS_SHIFT.
#pragma once

#include "io/capture/tally_abi.h"
#include "io/remote/rpc_abi.h"

enum {
    LIBNFS_CONNECTIONS = 2048,
    LIBNFS_FILES = 8192,
    LIBNFS_NO_FILE = 1,  // Zero is "no room", for files and for connections.
    LIBNFS_FIRST_FILE = 2,
    LIBNFS_FILE_SHIFT = 16,

    LIBNFS_VERSION_4 = 32,
    LIBNFS_HIGH_STATUS_SHIFT = 10000 - 128,
    LIBNFS_HANDLE_BYTES = 64,
    LIBNFS_MESSAGE_BYTES = 1024,

    RPC_PROGRAM_MOUNT = 100005,
};

enum libnfs_event_kind {
    // Of a call that gives a name to a handle.
    LIBNFS_EVENT_CALL = TALLY_EVENT_SLOW + 1,
    LIBNFS_EVENT_REPLY,
    // Calls of one client have ended without a reply.
    LIBNFS_EVENT_FAILED,
    LIBNFS_EVENT_CANCELLED,
    LIBNFS_EVENT_TIMED_OUT,
};

struct libnfs_event {
    __u32 kind;
    __u32 client;
    __u64 ns;
    __u64 call;
    __u32 program;
    __u32 bytes;
    // A call's arguments or a reply's results follow.
};

struct libnfs_state {
    __u64 connection_keys[LIBNFS_CONNECTIONS];
    struct tcp_endpoint connections[LIBNFS_CONNECTIONS];
    __u32 replies_end[LIBNFS_CONNECTIONS];
    __u64 file_keys[LIBNFS_FILES];
    __u64 handles[LIBNFS_FILES];  // Their hashes.
    __u32 times_sends;
    __u32 not_understood;
};

// Of a file handle, which is padded to whole words with zeros.
static inline __u64 libnfs_handle_hash(const __u32* words, __u32 bytes) {
    __u64 hash = 0;
    for (__u32 i = 0; i < LIBNFS_HANDLE_BYTES / 4 && 4 * i < bytes; i++) {
        hash = (hash + words[i] + 1) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 32;
    }
    return hash;
}
