// Finds a variable in the environment that a process started with.
#pragma once

#include "owner/scratch.bpf.h"

static __always_inline const struct mm_struct* current_memory(void) {
    return BPF_CORE_READ((const struct task_struct*)bpf_get_current_task(), mm);
}

// Looks at some of the variables from `at` on. They pass through the scratch only to find where they end.
// Returns where to go on, 0 at the end, or the negated address of the variable.
__noinline __s64 search_variables(__u32 level, __u64 at, __u64 head, __u64 tail, __u64 tail_mask) {
    const struct mm_struct* mm = current_memory();
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch) {
        return 0;
    }
    scratch->cursor = BPF_CORE_READ(mm, env_end);
#pragma nounroll
    for (int step = 0; step < 32; step++) {
        const long size = at < scratch->cursor ? bpf_probe_read_user_str(scratch->spare, SPARE_BYTES, (void*)at) : -1;
        if (size < 0) {
            return 0;
        }
        if (scratch->spare[0] == head && (scratch->spare[1] & tail_mask) == tail) {
            return -(__s64)at;
        }
        // Of an empty rest, some kernels say that it has no byte at all.
        at += size == SPARE_BYTES ? size - 1 : size == 0 ? 1 : size;
    }
    return (__s64)at;
}

// The address of the current process's variable that starts with the 8 letters of `head` and then `tail_letters` of
// `tail`, or 0. It overwrites the scratch's cursor.
static __always_inline __u64 find_variable(__u32 level, __u64 head, __u64 tail, int tail_letters) {
    const struct mm_struct* mm = current_memory();
    __s64 at = (__s64)BPF_CORE_READ(mm, env_start);
#pragma nounroll
    for (int step = 0; step < 128 && at > 0; step++) {
        at = search_variables(level, at, head, tail, ~0ULL >> (64 - 8 * tail_letters));
    }
    return at < 0 ? -at : 0;
}
