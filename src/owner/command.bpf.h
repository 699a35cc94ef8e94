// Reads the current process's command into a process_record, and finds the record that was made at its exec.
#pragma once

#include "owner/kernel_types.bpf.h"
#include "owner/scratch.bpf.h"

enum {
    // Of a longer argument, such as a class path, the start and the end are kept: an option's name, or a file's.
    ARGUMENT_BYTES = 256,
    // No argument is copied that would start later in the record.
    LAST_ARGUMENT_AT = 768,
    NS_PER_CLOCK_TICK = 10000000,
};

// It takes memory only for the processes that there are.
struct process_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_TRACKED_PROCESSES);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct process_record));
};

static __always_inline __u64 start_ticks_of(const struct task_struct* task) {
    const struct task_struct___owner* leader = (const void*)BPF_CORE_READ(task, group_leader);
    return BPF_CORE_READ(leader, start_boottime) / NS_PER_CLOCK_TICK;
}

// The record of the task as it was so many execs ago. One that left the watched cgroup for a while may have none.
static __always_inline struct process_record* find_process(void* processes, const struct task_struct* task,
                                                           __u64 execs_ago) {
    const __u32 pid = BPF_CORE_READ(task, tgid);
    struct process_record* record = bpf_map_lookup_elem(processes, &pid);
    if (!record || record->start_ticks != start_ticks_of(task)) {
        return NULL;
    }
    return record->exec_id == 0 || record->exec_id + execs_ago == BPF_CORE_READ(task, self_exec_id) ? record : NULL;
}

static __always_inline struct command_header* own_command(struct program_record* program) {
    return (struct command_header*)program->lineage;
}

// The first four bytes of the executable's name. Those after its end are zero.
static __always_inline __u32 name_start(struct program_record* program) {
    const __u32 start = *(const __u32*)(own_command(program) + 1);
    return !(start & 0xff00) ? start & 0xff : !(start & 0xff0000) ? start & 0xffff : start;
}

static __always_inline bool is_java(struct program_record* program) {
    return name_start(program) == LETTERS('j', 'a', 'v', 'a') && !program->lineage[sizeof(struct command_header) + 4];
}

// Errs towards yes: the agent decides by the whole name.
__noinline int may_be_interpreter(__u32 start) {
    switch (start) {
        case LETTERS('p', 'y', 't', 'h'):
        case LETTERS('p', 'y', 'p', 'y'):
        case LETTERS('p', 'l', 'a', 't'):
        case LETTERS('p', 'e', 'r', 'l'):
        case LETTERS('r', 'u', 'b', 'y'):
        case LETTERS('n', 'o', 'd', 'e'):
        case LETTERS('j', 'a', 'v', 'a'):
        case LETTERS('j', 'u', 'l', 'i'):
        case LETTERS('t', 'c', 'l', 's'):
        case LETTERS('b', 'a', 's', 'h'):
        case LETTERS('d', 'a', 's', 'h'):
        case LETTERS('z', 's', 'h', 0):
        case LETTERS('s', 'h', 0, 0):
        case LETTERS('R', 0, 0, 0): return true;
        default: start &= 0xffffff; return start == LETTERS('p', 'h', 'p', 0) || start == LETTERS('l', 'u', 'a', 0);
    }
}

// So does this.
static __always_inline bool may_serve_parent(__u32 start) {
    return start == LETTERS('s', 's', 'h', 0) || start == LETTERS('s', 's', 'h', 'p') ||
           start == LETTERS('e', 'n', 'v', 0) || may_be_interpreter(start);
}

// The address after the NUL that ends an argument, or 0. It has at most 128 KiB where a page has 4.
__noinline __u64 end_of_argument(__u32 level, __u64 at) {
    struct owner_scratch* scratch = scratch_at(level);
#pragma nounroll
    for (int step = 0; scratch && step < 130; step++) {
        const long size = bpf_probe_read_user_str(scratch->spare, SPARE_BYTES, (void*)at);
        if (size != SPARE_BYTES) {
            return size < 0 ? 0 : at + size + (size == 0);
        }
        at += SPARE_BYTES - 1;
    }
    return 0;
}

// Appends the argument at `at` to the command. Returns the address of the next, or 0 if no more can follow.
__noinline __u64 copy_argument(__u32 level, __u64 at) {
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch) {
        return 0;
    }
    const __u64 used = *(volatile __u64*)&scratch->cursor;
    if (used > LAST_ARGUMENT_AT) {
        return 0;
    }
    char* argument = &scratch->process.program.lineage[used];
    argument[0] = 0;
    long size = bpf_probe_read_user_str(argument, ARGUMENT_BYTES, (void*)at);
    if (size < 0) {
        return 0;
    }
    size += size == 0;
    scratch->cursor = used + size;
    // Java is often given dozens of these before its main class.
    if (size > 3 && is_java(&scratch->process.program) && argument[0] == '-' &&
        (argument[1] == 'D' || argument[1] == 'X')) {
        argument[2] = 0;
        scratch->cursor = used + 3;
    }
    if (size < ARGUMENT_BYTES) {
        return at + size;
    }
    const __u64 next = end_of_argument(level, at);
    bpf_probe_read_user(argument + ARGUMENT_BYTES / 2, ARGUMENT_BYTES / 2, (void*)(next - ARGUMENT_BYTES / 2));
    if (!next) {
        scratch->cursor = used;
    }
    return next;
}

// Fills the scratch's process_record from the current process as it is now, with no command but its own.
__noinline int read_current_command(__u32 level) {
    const struct task_struct* task = (const void*)bpf_get_current_task();
    const struct mm_struct* mm = BPF_CORE_READ(task, mm);
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch) {
        return 0;
    }
    struct program_record* program = &scratch->process.program;
    struct command_header* command = own_command(program);
    zero_out(program, sizeof *program);
    scratch->process.start_ticks = start_ticks_of(task);
    scratch->process.exec_id = BPF_CORE_READ(task, self_exec_id);
    const long size = bpf_probe_read_kernel_str(command + 1, PROGRAM_NAME_BYTES,
                                                BPF_CORE_READ(mm, exe_file, f_path.dentry, d_name.name));
    scratch->cursor = sizeof *command + (size > 0 ? size : 1);
    if (may_be_interpreter(name_start(program))) {
        const __u64 end = BPF_CORE_READ(mm, arg_end);
        __u64 at = BPF_CORE_READ(mm, arg_start);
#pragma nounroll
        for (int step = 0; step < 160 && at != 0 && at < end; step++) {
            at = copy_argument(level, at);
        }
    }
    const __u64 used = *(volatile __u64*)&scratch->cursor;
    if (used <= LAST_ARGUMENT_AT + ARGUMENT_BYTES) {
        zero_out(&program->lineage[used], ARGUMENT_BYTES);
    }
    command->bytes = used;
    return 0;
}
