// From Linux 7.0 on, a tracepoint's program can be preempted. Until its task runs again, the kernel skips that program
// for every other task of that CPU. Such a kernel therefore gets two standby copies, attached after the program itself,
// and the first of the three that runs for an event handles it.
//
// Only for tracepoints that never fire in an interrupt.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "bpf/standby_turn.h"

const volatile __u8 has_standbys;

__u64 handled_by_standbys;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct standby_turn);
} standby_turns SEC(".maps");

static __always_inline bool is_first_to_run(__u32 program, __u64 argument, __u32 copies_after) {
    if (!has_standbys)
        return true;
    struct standby_turn* last =
        bpf_task_storage_get(&standby_turns, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!last)
        return copies_after == STANDBYS;
    // The verifier takes a swapped pointer for a plain number.
    asm volatile("%0 = be64 %0" : "+r"(argument));
    const bool is_first = takes_turn(last, argument + program, copies_after);
    if (is_first && copies_after < STANDBYS)
        __sync_fetch_and_add(&handled_by_standbys, 1);
    return is_first;
}

#define COPY_OF_PROGRAM(copy, name, section, telling, copies_after)      \
    SEC(section) int copy(__u64* arguments) {                            \
        if (is_first_to_run(__LINE__, arguments[telling], copies_after)) \
            handle_##name(arguments);                                    \
        return 0;                                                        \
    }

// Defines the programs NAME, standby1_NAME and standby2_NAME. The body that follows it gets `arguments`, of which the
// one at `telling` best tells an event from the one before.
#define PROGRAM_WITH_STANDBYS_BY(name, section, telling)         \
    static __always_inline void handle_##name(__u64* arguments); \
    COPY_OF_PROGRAM(name, name, section, telling, 2)             \
    COPY_OF_PROGRAM(standby1_##name, name, section, telling, 1)  \
    COPY_OF_PROGRAM(standby2_##name, name, section, telling, 0)  \
    static __always_inline void handle_##name(__u64* arguments)

#define PROGRAM_WITH_STANDBYS(name, section) PROGRAM_WITH_STANDBYS_BY(name, section, 0)
