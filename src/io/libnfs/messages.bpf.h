// Reads ONC RPC and NFS messages (RFC 5531, 1813 and 7530) in a process's memory. Each read there costs about as much
// as all that is done with it, so a message takes as few as it can.
#pragma once

#include <bpf/bpf_endian.h>

#include "io/capture/tally.bpf.h"
#include "io/libnfs/libnfs_abi.h"

enum { V3_LOOKUP = 3, V3_READ = 6, V3_WRITE = 7, V3_CREATE = 8, V3_MKDIR = 9, V3_LAST = 21, MOUNT_MNT = 1 };
enum { V4_PUTFH = 22, V4_READ = 25, V4_WRITE = 38, V4_LAST = 75, STATUS_IO_ERROR = 5 };

// Both begin with the record mark.
struct call_head {
    __u32 mark, xid, direction, rpc_version, program, version, procedure, flavour, credential_bytes;
};

enum { ARGUMENT_WORDS = 32, RESULT_WORDS = 32 };

struct reply {
    __u32 mark, xid, direction, denial, flavour, verifier_bytes, refusal, status;
    __u32 results[RESULT_WORDS];
};

struct libnfs_state libnfs;

// Of 32 words.
static __always_inline __u32 word_at(const __u32* words, __u64 index) {
    barrier_var(index);
    return bpf_ntohl(words[index % ARGUMENT_WORDS]);
}

static __always_inline __u64 padded(__u32 bytes) {
    return (bytes + 3ULL) & ~3ULL;
}

// libnfs sends no verifier.
static __always_inline __u64 arguments_of(__u64 call, const struct call_head* head) {
    return call + sizeof *head + padded(bpf_ntohl(head->credential_bytes)) + 8;
}

__noinline __u32 file_with_hash(__u64 hash) {
    bool is_new = false;
    const __u32 file = intern(libnfs.file_keys, LIBNFS_FILES, LIBNFS_FIRST_FILE, hash | 1, &is_new) % LIBNFS_FILES;
    if (is_new)
        libnfs.handles[file] = hash;
    return file;
}

struct described {
    __u64 operation;
    __u64 handle;  // Its hash, or zero.
    __u32 bytes;   // That it asks to move.
};

static __always_inline struct described describe_v3(const __u32* words, __u32 procedure) {
    const __u32 handle_bytes = bpf_ntohl(words[0]);
    // The count follows the offset.
    const __u32 bytes =
        procedure == V3_READ || procedure == V3_WRITE ? word_at(words, 3 + padded(handle_bytes) / 4) : 0;
    return (struct described){procedure, libnfs_handle_hash(words + 1, handle_bytes), bytes};
}

// After an empty tag come the minor version and the count. The operation that follows PUTFH names a compound.
static __always_inline struct described describe_v4(const __u32* words) {
    struct described call = {words[0] ? 0 : bpf_ntohl(words[3])};
    if (call.operation == V4_PUTFH) {
        const __u32 handle_bytes = bpf_ntohl(words[4]);
        const __u64 next = 5 + padded(handle_bytes) / 4;
        call.handle = libnfs_handle_hash(words + 5, handle_bytes);
        call.operation = word_at(words, next);
        // A stateid and the offset come before the count, and so does a write's mode.
        call.bytes = call.operation == V4_READ    ? word_at(words, next + 7)
                     : call.operation == V4_WRITE ? word_at(words, next + 8)
                                                  : 0;
    }
    call.operation = LIBNFS_VERSION_4 + (call.operation <= V4_LAST ? call.operation : 0);
    return call;
}

// Of a call to NFS.
static __always_inline struct described describe_call(__u64 arguments, __u32 procedure, bool is_v4) {
    __u32 words[ARGUMENT_WORDS];
    if (!procedure || procedure > V3_LAST || bpf_probe_read_user(words, sizeof words, (void*)arguments))
        return (struct described){};
    return is_v4 ? describe_v4(words) : describe_v3(words, procedure);
}

// Of a read or a write that succeeded.
static __always_inline __u32 bytes_moved(const __u32* results, __u32 operation) {
    enum { ATTRIBUTE_WORDS = 21, EARLIER_ATTRIBUTE_WORDS = 6 };
    // The tag, the count, and the operation and status of both. A read has its end-of-file flag first.
    if (operation >= LIBNFS_VERSION_4)
        return word_at(results, operation == LIBNFS_VERSION_4 + V4_READ ? 7 : 6);
    const __u64 attributes = operation != V3_WRITE ? 0 : 1 + (results[0] ? EARLIER_ATTRIBUTE_WORDS : 0);
    return word_at(results, attributes + 1 + (word_at(results, attributes) ? ATTRIBUTE_WORDS : 0));
}

static __always_inline __u64 error_in_key(__u32 status) {
    const __u32 high = status - LIBNFS_HIGH_STATUS_SHIFT;
    return (__u64)(status < 128 ? status : high >= 128 && high < 255 ? high : STATUS_IO_ERROR) << KEY_ERROR;
}
