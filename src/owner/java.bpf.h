// Finds a JVM's main class where its arguments do not show it, as when they are in an @argfile. The launcher builds
// "-Dsun.java.command=CLASS ARGUMENTS" with one of its first calls of malloc(), and never frees it.
#pragma once

#include "owner/kernel_types.bpf.h"
#include "owner/scratch.bpf.h"

enum { BLOCKS_IN_SPAN = 32, SPANS_SEARCHED = 64 };

// The launcher starts a second thread once it has read its arguments.
static __always_inline bool jvm_has_started(const struct task_struct* task) {
    return BPF_CORE_READ((const struct task_struct___owner*)task, signal, nr_threads) > 1;
}

// The option's address in SPARE_BYTES from `at` on, or 0. malloc() aligns to 16 bytes.
__noinline __u64 search_heap_block(__u32 level, __u64 at) {
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch || bpf_probe_read_user(scratch->spare, SPARE_BYTES, (void*)at) < 0) {
        return 0;
    }
#pragma nounroll
    for (__u64 i = 0; i < SPARE_BYTES / 8; i += 2) {
        if (scratch->spare[i] == EIGHT_LETTERS('-', 'D', 's', 'u', 'n', '.', 'j', 'a') &&
            scratch->spare[i + 1] == EIGHT_LETTERS('v', 'a', '.', 'c', 'o', 'm', 'm', 'a')) {
            return at + 8 * i;
        }
    }
    return 0;
}

__noinline __u64 search_heap_span(__u32 level, __u64 at) {
    __u64 found = 0;
#pragma nounroll
    for (__u64 block = 0; block < BLOCKS_IN_SPAN && !found; block++) {
        found = search_heap_block(level, at + block * SPARE_BYTES);
    }
    return found;
}

// Into the scratch's process_record, from the current process.
__noinline int copy_java_command(__u32 level) {
    const struct mm_struct___owner* mm = (const void*)BPF_CORE_READ((struct task_struct*)bpf_get_current_task(), mm);
    const __u64 end = BPF_CORE_READ(mm, brk);
    __u64 at = BPF_CORE_READ(mm, start_brk) & -(__u64)SPARE_BYTES;
    __u64 found = 0;
#pragma nounroll
    for (int span = 0; span < SPANS_SEARCHED && at < end && !found; span++) {
        found = search_heap_span(level, at);
        at += BLOCKS_IN_SPAN * SPARE_BYTES;
    }
    struct owner_scratch* scratch = scratch_at(level);
    if (scratch && found) {
        bpf_probe_read_user_str(scratch->process.program.java_command, JAVA_COMMAND_BYTES,
                                (void*)(found + sizeof "-Dsun.java.command=" - 1));
    }
    return 0;
}
