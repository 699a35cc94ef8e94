// Turns the current process into a `struct owner`, and describes its program and cgroup at that moment, because
// both may be gone long before the agent looks. OwnerNames reads the two maps of descriptions.
//
// Each loop is in a global function that takes only numbers. Linux 5.10 checks any other anew for each call of it.
// They nest four deep, with at most 32 bytes of stack each: a program has eight frames and 512 bytes in all.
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
#define V1_SERIAL_BY(read, set, type, controller)                                                           \
    ({                                                                                                      \
        __u64 serial = 0;                                                                                   \
        if (bpf_core_enum_value_exists(type, controller)) {                                                 \
            const struct css_set* shifted = (const void*)(set) + 8 * bpf_core_enum_value(type, controller); \
            const struct cgroup_subsys_state* css = read(shifted, subsys[0]);                               \
            serial = read(css, serial_nr);                                                                  \
        }                                                                                                   \
        serial;                                                                                             \
    })
// A process that moves twice may get a css_set at the address of its first, so the cgroups' own numbers are added.
// A css_set has a link for each hierarchy. Any but the unified one is of version 1, where Slurm or PBS may keep jobs.
#define CGROUPS_STAMP_BY(read, task)                                                                                   \
    ({                                                                                                                 \
        const struct css_set* set = read(task, cgroups);                                                               \
        const struct cgroup* unified = read(set, dfl_cgrp);                                                            \
        __u64 serials = read(unified, self.serial_nr);                                                                 \
        if (read(set, cgrp_links.next) != read(set, cgrp_links.prev)) {                                                \
            serials = serials * 8191 + V1_SERIAL_BY(read, set, enum cgroup_subsys_id, freezer_cgrp_id);                \
            serials =                                                                                                  \
                serials * 8191 + V1_SERIAL_BY(read, set, enum cgroup_subsys_id___owner, cpuacct_cgrp_id___owner);      \
            serials = serials * 8191 + V1_SERIAL_BY(read, set, enum cgroup_subsys_id___owner, cpuset_cgrp_id___owner); \
            serials = serials * 8191 + V1_SERIAL_BY(read, set, enum cgroup_subsys_id___owner, memory_cgrp_id___owner); \
        }                                                                                                              \
        address_of(set) + 0x7f4a7c15 * serials;                                                                        \
    })
#define STAMP_BY(read, task)                                                                              \
    ({                                                                                                    \
        const struct cred* cred = read(task, real_cred);                                                  \
        const struct task_struct* leader = read(task, group_leader);                                      \
        __u64 stamp = mix(read(leader, start_time), (__u64)read(task, tgid) << 32 | read(cred, uid.val)); \
        stamp = mix(stamp, read(task, self_exec_id) << 32 | naming_round);                                \
        mix(stamp + read(cred, euid.val), CGROUPS_STAMP_BY(read, task)) | 1;                              \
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

// A cheaper stamp that is good for one jiffy. A fork, an exec and a change of user each make new credentials, and a
// move makes a new css_set. The kernel frees both only after an RCU grace period, so their addresses are not yet used
// again.
static __always_inline __u64 current_brief_stamp(void) {
    const struct task_struct* task = has_typed_task ? bpf_get_current_task_btf() : (const void*)bpf_get_current_task();
    const __u64 cred = address_of(has_typed_task ? task->real_cred : BPF_CORE_READ(task, real_cred));
    return cred + 0x7f4a7c15 * address_of(has_typed_task ? task->cgroups : BPF_CORE_READ(task, cgroups));
}

static __always_inline bool is_same_owner(const struct owner* a, const struct owner* b) {
    return a->program == b->program && a->cgroup == b->cgroup && a->uid == b->uid;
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

static __always_inline struct process_record* current_record(void) {
    const __u32 first = 0;
    void* processes = bpf_map_lookup_elem(&process_maps, &first);
    return processes ? find_process(processes, (const void*)bpf_get_current_task(), 0) : NULL;
}

// Copies what the current process was started as into the scratch. Returns false if its start was not seen.
__noinline int recall_current_command(__u32 level) {
    const struct process_record* known = current_record();
    struct owner_scratch* scratch = scratch_at(level);
    return known && scratch &&
           bpf_probe_read_kernel(&scratch->process.program, sizeof known->program, &known->program) == 0;
}

__noinline int remember_java_command(__u32 level) {
    struct process_record* known = current_record();
    const struct owner_scratch* scratch = scratch_at(level);
    if (known && scratch) {
        // The first letter tells other threads that the rest is there.
        const char* command = scratch->process.program.java_command;
        bpf_probe_read_kernel(known->program.java_command + 1, JAVA_COMMAND_BYTES - 1, command + 1);
        known->program.java_command[0] = command[0];
    }
    return 0;
}

// The key of the current process's entry in `programs`, PROGRAM_KERNEL, or 0 if there can be none just now.
__noinline __u64 describe_current_program(void) {
    const struct task_struct* task = (const void*)bpf_get_current_task();
    if (BPF_CORE_READ(task, flags) & PF_KTHREAD) {
        return PROGRAM_KERNEL;
    }
    struct owner_scratch* scratch = BPF_CORE_READ(task, mm) ? take_scratch() : NULL;
    if (!scratch) {
        return 0;
    }
    // An exec reads the new program's file, which may be on NFS, before it has put the arguments in their place.
    bool is_starting = !BPF_CORE_READ(task, mm, env_end);
    if (is_starting || !recall_current_command(scratch->level)) {
        read_current_command(scratch->level);
    }
    struct program_record* program = &scratch->process.program;
    if (is_java(program) && !program->java_command[0]) {
        if (jvm_has_started(task)) {
            copy_java_command(scratch->level);
            remember_java_command(scratch->level);
        } else {
            is_starting = true;
        }
    }
    const __u64 id = (hash_program(scratch->level) & ~(__u64)PROGRAM_IS_STARTING) | PROGRAM_FIRST_HASH | is_starting;
    if (!bpf_map_lookup_elem(&programs, &id)) {
        bpf_map_update_elem(&programs, &id, program, BPF_NOEXIST);
    }
    unlock(&scratch->busy);
    return id;
}

// Either id may be the person: root becomes a user with seteuid, and a user runs setuid-root programs.
__noinline __u32 current_uid(void) {
    const struct task_struct* task = (const void*)bpf_get_current_task();
    const __u32 real_uid = BPF_CORE_READ(task, real_cred, uid.val);
    return real_uid ? real_uid : BPF_CORE_READ(task, real_cred, euid.val);
}

// Fills in the current process as the owner. Returns false if it cannot just now. `stamp` is process_stamp() of the
// current task. Call it only where that task is known to be the cause.
static __always_inline bool current_owner(__u64 stamp, struct owner* owner) {
    const struct owner* known = bpf_map_lookup_elem(&owners_by_stamp, &stamp);
    if (known) {
        *owner = *known;
        return true;
    }
    const __u64 program = describe_current_program();
    if (!program) {
        return false;
    }
    *owner = (struct owner){.program = program};
    if (program != PROGRAM_KERNEL) {
        owner->uid = current_uid();
        owner->cgroup = describe_current_cgroup();
    }
    if (program == PROGRAM_KERNEL || !(program & PROGRAM_IS_STARTING)) {
        bpf_map_update_elem(&owners_by_stamp, &stamp, owner, BPF_ANY);
    }
    return true;
}
