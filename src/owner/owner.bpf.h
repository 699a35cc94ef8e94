// Turns the current process into a `struct owner`, and describes its program and cgroup at that moment, because
// both may be gone long before the agent looks. OwnerNames reads the two maps of descriptions.
#pragma once

#include "bpf/task_types.bpf.h"
#include "owner/owner_abi.h"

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
    __uint(max_entries, 4096);
    __type(key, __u64);
    __type(value, struct cgroup_record);
} cgroups SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct owner);
} owners_by_stamp SEC(".maps");

enum { CGROUP_NAME_BYTES = 256, SCRATCH_LEVELS = 4 };

struct owner_scratch {
    __u64 busy;
    __u64 cursor;  // In a map, where the verifier does not follow its every possible value.
    union {
        struct program_record program;
        struct cgroup_record cgroup;
        __u64 words[sizeof(struct program_record) / 8];
        char room[CGROUP_PATH_BYTES + CGROUP_NAME_BYTES];
    };
};

// Several for each CPU: an interrupt or a preempting task may come here while another is in use.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_LEVELS);
    __type(key, __u32);
    __type(value, struct owner_scratch);
} owner_scratches SEC(".maps");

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

static __always_inline struct owner_scratch* take_scratch(void) {
    for (__u32 level = 0; level < SCRATCH_LEVELS; level++) {
        const __u32 key = level;
        struct owner_scratch* scratch = bpf_map_lookup_elem(&owner_scratches, &key);
        if (scratch && try_lock(&scratch->busy)) {
            return scratch;
        }
    }
    return NULL;
}

// A failed read zeroes its whole target.
static __always_inline void clear_scratch(struct owner_scratch* scratch) {
    bpf_probe_read_kernel(scratch->room, sizeof scratch->room, NULL);
}

#define LETTERS(a, b, c, d) ((__u32)(a) | (__u32)(b) << 8 | (__u32)(c) << 16 | (__u32)(d) << 24)

// Errs towards yes: the agent decides by the whole name.
static __always_inline bool may_be_interpreter(__u32 start) {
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

static __always_inline __u64 describe_program(struct owner_scratch* scratch, struct mm_struct* mm) {
    clear_scratch(scratch);
    bpf_probe_read_kernel_str(scratch->program.name, PROGRAM_NAME_BYTES,
                              BPF_CORE_READ(mm, exe_file, f_path.dentry, d_name.name));
    if (may_be_interpreter(scratch->words[0])) {
        const unsigned long start = BPF_CORE_READ(mm, arg_start);
        __u64 size = BPF_CORE_READ(mm, arg_end) - start;
        if (size > PROGRAM_ARGUMENT_BYTES) {
            size = PROGRAM_ARGUMENT_BYTES;
        }
        bpf_probe_read_user(scratch->program.arguments, size, (void*)start);
    }
    __u64 id = 0;
    for (unsigned i = 0; i < sizeof(struct program_record) / 8; i++) {
        id = mix(id, scratch->words[i]);
    }
    id |= PROGRAM_FIRST_HASH;
    if (!bpf_map_lookup_elem(&programs, &id)) {
        bpf_map_update_elem(&programs, &id, &scratch->program, BPF_NOEXIST);
    }
    return id;
}

static __always_inline struct kernfs_node* parent_node(struct kernfs_node* node) {
    if (bpf_core_field_exists(struct kernfs_node___renamed, __parent)) {
        return BPF_CORE_READ((struct kernfs_node___renamed*)node, __parent);
    }
    return BPF_CORE_READ(node, parent);
}

// Of a path too long for the record, the names nearest the leaf are kept. Returns whether one of them may be a SLUID,
// which is an "s" and 13 more letters.
static __always_inline bool copy_cgroup_path(struct owner_scratch* scratch, struct kernfs_node* node) {
    enum { SAW_SLUID = 0x10000 };
    scratch->cursor = 0;
#pragma nounroll
    for (int depth = 0; depth < 32 && node; depth++) {
        const __u64 at = *(volatile __u64*)&scratch->cursor & 0xffff;
        if (at >= CGROUP_PATH_BYTES) {
            break;
        }
        const long size = bpf_probe_read_kernel_str(&scratch->room[at], CGROUP_NAME_BYTES, BPF_CORE_READ(node, name));
        if (size <= 1) {
            break;
        }
        scratch->cursor = (scratch->cursor + size) | (size == 15 && scratch->room[at] == 's' ? SAW_SLUID : 0);
        node = parent_node(node);
    }
    return scratch->cursor & SAW_SLUID;
}

// Looks at some of the variables from `at` on. They pass through a small buffer only to find where they end.
// Returns where to go on, 0 at the end, or the negated address of the value of SLURM_JOB_ID.
__noinline __s64 find_slurm_job(__u64 at, __u64 end) {
    __u32 start[16] = {};
#pragma nounroll
    for (int step = 0; step < 16; step++) {
        const long size = at < end ? bpf_probe_read_user_str(start, sizeof start, (void*)at) : -1;
        if (size < 0) {
            return 0;
        }
        if (start[0] == LETTERS('S', 'L', 'U', 'R') && start[1] == LETTERS('M', '_', 'J', 'O') &&
            start[2] == LETTERS('B', '_', 'I', 'D') && (start[3] & 0xff) == '=') {
            return -(__s64)(at + 13);
        }
        // Of an empty rest, some kernels say that it has no byte at all.
        at += size == sizeof start ? size - 1 : size == 0 ? 1 : size;
    }
    return (__s64)at;
}

static __always_inline void copy_slurm_job(struct cgroup_record* record, struct mm_struct* mm) {
    const __u64 end = BPF_CORE_READ(mm, env_end);
    __s64 at = (__s64)BPF_CORE_READ(mm, env_start);
#pragma nounroll
    for (int step = 0; step < 256 && at > 0; step++) {
        at = find_slurm_job(at, end);
    }
    if (at < 0) {
        bpf_probe_read_user_str(record->slurm_job, sizeof record->slurm_job, (void*)-at);
    }
}

// `mm` may be null. `id` need not be the kernel's own, only unique.
static __always_inline void describe_cgroup(struct owner_scratch* scratch, __u64 id, struct kernfs_node* node,
                                            struct mm_struct* mm) {
    if (bpf_map_lookup_elem(&cgroups, &id)) {
        return;
    }
    clear_scratch(scratch);
    const bool has_sluid = copy_cgroup_path(scratch, node);
    __builtin_memset(scratch->cgroup.slurm_job, 0, sizeof scratch->cgroup.slurm_job);
    if (has_sluid) {
        copy_slurm_job(&scratch->cgroup, mm);
    }
    bpf_map_update_elem(&cgroups, &id, &scratch->cgroup, BPF_NOEXIST);
}

// Slurm on cgroup v1 names the job in the freezer's hierarchy, as .../job_J/step_S.
static __always_inline struct kernfs_node* slurm_v1_node(struct css_set* set) {
    struct cgroup_subsys_state* state = NULL;
    __u32 start = 0;
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, freezer_cgrp_id)) {
        return NULL;
    }
    bpf_probe_read_kernel(&state, 8,
                          (char*)set + bpf_core_field_offset(struct css_set, subsys) +
                              8 * bpf_core_enum_value(enum cgroup_subsys_id, freezer_cgrp_id));
    struct kernfs_node* node = BPF_CORE_READ(state, cgroup, kn);
    struct kernfs_node* parent = parent_node(node);
    bpf_probe_read_kernel(&start, sizeof start, BPF_CORE_READ(parent, name));
    return start == LETTERS('j', 'o', 'b', '_') ? node : NULL;
}

// Fills in the current process as the owner. Returns 0 if it cannot just now.
// Global, so that the verifier checks it once however often it is called.
__noinline int describe_current_process(struct owner* owner) {
    struct task_struct* task = (struct task_struct*)bpf_get_current_task();
    struct mm_struct* mm = BPF_CORE_READ(task, mm);
    if (!owner) {
        return 0;
    }
    if (BPF_CORE_READ(task, flags) & PF_KTHREAD) {
        *owner = (struct owner){.program = PROGRAM_KERNEL};
        return 1;
    }
    struct owner_scratch* scratch = mm ? take_scratch() : NULL;
    if (!scratch) {
        return 0;
    }
    // Either id may be the person: root becomes a user with seteuid, and a user runs setuid-root programs.
    const __u32 real_uid = BPF_CORE_READ(task, cred, uid.val);
    owner->uid = real_uid ? real_uid : BPF_CORE_READ(task, cred, euid.val);
    owner->unused = 0;
    owner->program = describe_program(scratch, mm);

    struct css_set* set = BPF_CORE_READ(task, cgroups);
    struct kernfs_node* legacy = slurm_v1_node(set);
    struct kernfs_node* node = legacy ? legacy : BPF_CORE_READ(set, dfl_cgrp, kn);
    owner->cgroup = BPF_CORE_READ(node, id) | (legacy ? 1ULL << 63 : 0);
    describe_cgroup(scratch, owner->cgroup, node, mm);
    unlock(&scratch->busy);
    return 1;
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
    bpf_map_update_elem(&owners_by_stamp, &stamp, owner, BPF_ANY);
    return true;
}
