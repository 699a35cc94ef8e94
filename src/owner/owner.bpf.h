// Turns the current process into a `struct owner`, and describes its program and cgroup at that moment, because
// both may be gone long before the agent looks. OwnerNames reads the two maps of descriptions.
//
// Each loop is in a global function that takes only numbers. Linux 5.10 checks any other anew for each call of it.
// They nest four deep, of the eight frames that a BPF program may have.
#pragma once

#include "owner/cgroup.bpf.h"
#include "owner/command.bpf.h"
#include "owner/java.bpf.h"

// The agent raises it now and then, so that descriptions that were evicted are made again.
__u32 naming_round;

// False before Linux 5.15, where a cgroup's program must read the current task through bpf_probe_read_kernel().
const volatile __u8 has_typed_task = true;

// Eviction here loses at worst a name, never a count.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u64);
    __type(value, struct program_record);
} programs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct owner);
} owners_by_stamp SEC(".maps");

// OwnerNames puts the map of processes.bpf.c here, which all probes share.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct process_map);
} process_maps SEC(".maps");

// The arguments are joined by XOR, so two that both vary in small steps, as an address and a counter do, can cancel.
// Pass one of them through mix() first.
static __always_inline __u64 mix(__u64 hash, __u64 value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

#define LOAD(from, field) (from)->field
#define STAMP_BY(read, task)                                                                              \
    ({                                                                                                    \
        const struct cred* cred = read(task, cred);                                                       \
        const struct task_struct* leader = read(task, group_leader);                                      \
        __u64 stamp = mix(read(leader, start_time), (__u64)read(task, tgid) << 32 | read(cred, uid.val)); \
        stamp = mix(stamp, read(task, self_exec_id) << 32 | naming_round);                                \
        mix(stamp + read(cred, euid.val), address_of(read(task, cgroups))) | 1;                           \
    })

// Differs whenever the task's owner may: for another process, also with the same pid, and after exec, setuid or a
// move to another cgroup. `task` is from bpf_get_current_task_btf(), so these are plain loads.
static __always_inline __u64 process_stamp(const struct task_struct* task) {
    return STAMP_BY(LOAD, task);
}

__noinline __u64 probe_current_stamp(void) {
    const struct task_struct* task = (const void*)bpf_get_current_task();
    return STAMP_BY(BPF_CORE_READ, task);
}

static __always_inline __u64 current_stamp(void) {
    return has_typed_task ? process_stamp(bpf_get_current_task_btf()) : probe_current_stamp();
}

// True if `cgroup` is the one with this id or lies below it. `level` is that one's depth; 0 is the root.
static __always_inline bool cgroup_is_under(struct cgroup* cgroup, __u64 id, int level) {
    struct cgroup* ancestor = NULL;
    if (level == 0) {
        return true;
    }
    if (BPF_CORE_READ(cgroup, level) < level) {
        return false;
    }
    if (!bpf_core_field_exists(struct cgroup, ancestors)) {
        __u64 found = 0;
        bpf_probe_read_kernel(&found, 8,
                              (char*)cgroup + bpf_core_field_offset(struct cgroup___by_id, ancestor_ids) + 8L * level);
        return found == id;
    }
    bpf_probe_read_kernel(&ancestor, 8, (char*)cgroup + bpf_core_field_offset(struct cgroup, ancestors) + 8L * level);
    return BPF_CORE_READ(ancestor, kn, id) == id;
}

__noinline __u64 hash_program(__u32 level) {
    const struct owner_scratch* scratch = scratch_at(level);
    __u64 hash = 0;
#pragma nounroll
    for (unsigned i = 0; scratch && i < sizeof(struct program_record) / 8; i++) {
        hash = mix(hash, ((const __u64*)&scratch->process.program)[i]);
    }
    return hash;
}

// Set in the id of a program whose name is still to come.
enum { PROGRAM_IS_STARTING = 1 };

// The key of the current process's entry in `programs`, or 0 if there can be none just now.
__noinline __u64 describe_current_program(void) {
    const __u32 first = 0;
    const struct task_struct* task = (const void*)bpf_get_current_task();
    struct owner_scratch* scratch = take_scratch();
    if (!scratch) {
        return 0;
    }
    // An exec reads the new program's file, which may be on NFS, before it has put the arguments in their place.
    const bool is_in_exec = !BPF_CORE_READ(task, mm, env_end);
    void* processes = is_in_exec ? NULL : bpf_map_lookup_elem(&process_maps, &first);
    struct process_record* known = processes ? find_process(processes, task, 0) : NULL;
    struct program_record* program = &scratch->process.program;
    if (known) {
        bpf_probe_read_kernel(program, sizeof *program, &known->program);
    } else {
        read_current_command(scratch->level);
    }
    const bool asks_jvm = is_java(program) && !program->java_command[0];
    const bool is_starting = is_in_exec || (asks_jvm && !jvm_has_started(task));
    if (asks_jvm && !is_starting) {
        copy_java_command(scratch->level);
        if (known) {
            // The first letter tells other threads that the rest is there.
            bpf_probe_read_kernel(known->program.java_command + 1, JAVA_COMMAND_BYTES - 1, program->java_command + 1);
            known->program.java_command[0] = program->java_command[0];
        }
    }
    const __u64 id = (hash_program(scratch->level) & ~(__u64)PROGRAM_IS_STARTING) | PROGRAM_FIRST_HASH | is_starting;
    if (!bpf_map_lookup_elem(&programs, &id)) {
        bpf_map_update_elem(&programs, &id, program, BPF_NOEXIST);
    }
    unlock(&scratch->busy);
    return id;
}

// Fills in the current process as the owner. Returns false if it cannot just now.
static __always_inline bool describe_current_process(struct owner* owner) {
    const struct task_struct* task = (const void*)bpf_get_current_task();
    if (BPF_CORE_READ(task, flags) & PF_KTHREAD) {
        *owner = (struct owner){.program = PROGRAM_KERNEL};
        return true;
    }
    const __u64 program = BPF_CORE_READ(task, mm) ? describe_current_program() : 0;
    if (!program) {
        return false;
    }
    // Either id may be the person: root becomes a user with seteuid, and a user runs setuid-root programs.
    const __u32 real_uid = BPF_CORE_READ(task, cred, uid.val);
    owner->uid = real_uid ? real_uid : BPF_CORE_READ(task, cred, euid.val);
    owner->unused = 0;
    owner->program = program;
    owner->cgroup = describe_current_cgroup();
    return true;
}

// The same, remembered by `stamp`, which is process_stamp() of the current task. Call it only where the current
// task is known to be the cause.
static __always_inline bool current_owner(__u64 stamp, struct owner* owner) {
    const struct owner* known = bpf_map_lookup_elem(&owners_by_stamp, &stamp);
    if (known) {
        *owner = *known;
        return true;
    }
    if (!describe_current_process(owner)) {
        return false;
    }
    if (owner->program == PROGRAM_KERNEL || !(owner->program & PROGRAM_IS_STARTING)) {
        bpf_map_update_elem(&owners_by_stamp, &stamp, owner, BPF_ANY);
    }
    return true;
}
