// Room to build records in, since they are too large for the stack.
#pragma once

#include "bpf/task_types.bpf.h"
#include "owner/owner_abi.h"

enum { SCRATCH_LEVELS = 4, SPARE_BYTES = 1024 };

struct owner_scratch {
    __u64 busy;
    __u64 cursor;  // In a map, where the verifier does not follow its every possible value.
    __u64 level;   // Its key, which a global function can be given in place of a pointer.
    union {
        struct process_record process;
        struct cgroup_record cgroup;
        struct job_record job;
    };
    // For what is only looked through. It also covers the end of a write that starts late in a record.
    __u64 spare[SPARE_BYTES / 8];
};

// Several for each CPU: an interrupt or a preempting task may come here while another is in use.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_LEVELS);
    __type(key, __u32);
    __type(value, struct owner_scratch);
} owner_scratches SEC(".maps");

static __always_inline struct owner_scratch* scratch_at(__u32 level) {
    return bpf_map_lookup_elem(&owner_scratches, &level);
}

// Give it back with unlock(&scratch->busy).
static __always_inline struct owner_scratch* take_scratch(void) {
    for (__u32 level = 0; level < SCRATCH_LEVELS; level++) {
        struct owner_scratch* scratch = scratch_at(level);
        if (scratch && try_lock(&scratch->busy)) {
            scratch->level = level;
            return scratch;
        }
    }
    return NULL;
}

// A failed read zeroes its whole target.
static __always_inline void zero_out(void* target, __u32 bytes) {
    bpf_probe_read_kernel(target, bytes, NULL);
}

#define LETTERS(a, b, c, d) ((__u32)(a) | (__u32)(b) << 8 | (__u32)(c) << 16 | (__u32)(d) << 24)
#define EIGHT_LETTERS(a, b, c, d, e, f, g, h) (LETTERS(a, b, c, d) | (__u64)LETTERS(e, f, g, h) << 32)
