// Describes the cgroup that names a process's job.
#pragma once

#include "owner/job.bpf.h"
#include "owner/kernel_types.bpf.h"

enum { CGROUP_NAME_BYTES = 256, DEEPEST_CGROUP = 64 };

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u64);
    __type(value, struct cgroup_record);
} cgroups SEC(".maps");

static __always_inline struct kernfs_node* parent_node(struct kernfs_node* node) {
    if (bpf_core_field_exists(struct kernfs_node___renamed, __parent)) {
        return BPF_CORE_READ((struct kernfs_node___renamed*)node, __parent);
    }
    return BPF_CORE_READ(node, parent);
}

// The scratch's cursor while a path is copied: how much of the record is used, and how much of the path is to come.
enum { PATH_USED_MASK = 0xffff, PATH_SAW_SLUID = 0x10000, PATH_LEFT_SHIFT = 32 };

// Measures the node's name or, the second time, copies it. Returns the node above it, or 0 at the root.
__noinline __u64 pass_cgroup_name(__u32 level, __u64 address, int copies) {
    struct kernfs_node* node = (void*)address;
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch) {
        return 0;
    }
    const __s64 size = bpf_probe_read_kernel_str(scratch->spare, CGROUP_NAME_BYTES, BPF_CORE_READ(node, name));
    if (size <= 1) {
        return 0;
    }
    const __u64 cursor = *(volatile __u64*)&scratch->cursor;
    const __u64 used = cursor & PATH_USED_MASK;
    scratch->cursor = cursor + ((__u64)(copies ? -size : size) << PATH_LEFT_SHIFT);
    // Of a path too long for the record, the names nearest the root are kept: they hold the outermost guest.
    if (copies && used < CGROUP_PATH_BYTES && cursor >> PATH_LEFT_SHIFT <= CGROUP_PATH_BYTES) {
        bpf_probe_read_kernel_str(&scratch->cgroup.reversed_path[used], CGROUP_NAME_BYTES, scratch->spare);
        // A SLUID is an "s" and 13 digits or capitals.
        const bool may_be_sluid =
            size == 15 && (scratch->spare[0] & 0xff) == 's' && (__u8)(scratch->spare[0] >> 8) < 'a';
        scratch->cursor = (scratch->cursor + size) | (may_be_sluid ? PATH_SAW_SLUID : 0);
        if (!scratch->cgroup.job && (may_be_sluid || (__u32)scratch->spare[0] == LETTERS('j', 'o', 'b', '_'))) {
            bpf_probe_read_kernel(&scratch->cgroup.job, 8, (char*)node + bpf_core_field_offset(struct kernfs_node, id));
        }
    }
    return (__u64)parent_node(node);
}

__noinline int pass_cgroup_path(__u32 level, __u64 node, int copies) {
#pragma nounroll
    for (int depth = 0; depth < DEEPEST_CGROUP && node; depth++) {
        node = pass_cgroup_name(level, node, copies);
    }
    return 0;
}

// `id` need not be the kernel's own, only unique. If the current process is in the cgroup, its environment may say
// more.
__noinline int record_cgroup(__u32 level, __u64 id, __u64 node, int is_current) {
    struct owner_scratch* scratch = scratch_at(level);
    if (!scratch || bpf_map_lookup_elem(&cgroups, &id)) {
        return 0;
    }
    struct cgroup_record* record = &scratch->cgroup;
    zero_out(record, sizeof *record);
    scratch->cursor = 0;
    pass_cgroup_path(level, node, false);
    pass_cgroup_path(level, node, true);
    const __u64 seen = is_current ? *(volatile __u64*)&scratch->cursor : 0;
    if (seen & PATH_SAW_SLUID) {
        const __u64 variable = find_variable(level, EIGHT_LETTERS('S', 'L', 'U', 'R', 'M', '_', 'J', 'O'),
                                             EIGHT_LETTERS('B', '_', 'I', 'D', '=', 0, 0, 0), 5);
        if (variable) {
            bpf_probe_read_user_str(record->slurm_job, sizeof record->slurm_job,
                                    (void*)(variable + sizeof "SLURM_JOB_ID=" - 1));
        }
    }
    bpf_map_update_elem(&cgroups, &id, record, BPF_NOEXIST);
    return 0;
}

static __always_inline void describe_cgroup(__u64 id, __u64 node, bool is_current) {
    struct owner_scratch* scratch = take_scratch();
    if (scratch) {
        record_cgroup(scratch->level, id, node, is_current);
        const struct cgroup_record* record = is_current ? bpf_map_lookup_elem(&cgroups, &id) : NULL;
        if (record && record->job) {
            record_job(scratch->level, record->job);
        }
        unlock(&scratch->busy);
    }
}

// The css_set's cgroup under a controller of cgroup v1, if the name of the cgroup above it starts so. Else 0.
__noinline __u64 v1_node_below(__u64 address, __u64 controller, __u32 parent_start) {
    const struct css_set* set = (const void*)address;
    struct cgroup_subsys_state* state = NULL;
    __u32 start = 0;
    bpf_probe_read_kernel(&state, 8, (char*)set + bpf_core_field_offset(struct css_set, subsys) + 8 * controller);
    const struct cgroup* cgroup = BPF_CORE_READ(state, cgroup);
    const struct cgroup___owner* unified = (const void*)BPF_CORE_READ(set, dfl_cgrp);
    struct kernfs_node* node = BPF_CORE_READ(cgroup, kn);
    struct kernfs_node* parent = parent_node(node);
    bpf_probe_read_kernel(&start, sizeof start, BPF_CORE_READ(parent, name));
    const bool is_v1 = BPF_CORE_READ((const struct cgroup___owner*)cgroup, root) != BPF_CORE_READ(unified, root);
    return is_v1 && start == parent_start ? (__u64)node : 0;
}

// The key of the current process's entry in `cgroups`.
__noinline __u64 describe_current_cgroup(void) {
    const struct task_struct* task = (const void*)bpf_get_current_task();
    const struct css_set* set = BPF_CORE_READ(task, cgroups);
    __u64 node = 0;
    __u64 hierarchy = 0;  // Each counts its ids from 1.

#define TRY_V1(type, controller, parent_start)                                                 \
    if (!node && bpf_core_enum_value_exists(type, controller)) {                               \
        node = v1_node_below((__u64)set, bpf_core_enum_value(type, controller), parent_start); \
        hierarchy = 0x80 | bpf_core_enum_value(type, controller);                              \
    }
    // Slurm has .../job_J/step_S under the freezer. PBS has .../jobid/J under the controllers that the site chose.
    TRY_V1(enum cgroup_subsys_id, freezer_cgrp_id, LETTERS('j', 'o', 'b', '_'))
    TRY_V1(enum cgroup_subsys_id___owner, cpuacct_cgrp_id___owner, LETTERS('j', 'o', 'b', 'i'))
    TRY_V1(enum cgroup_subsys_id___owner, cpuset_cgrp_id___owner, LETTERS('j', 'o', 'b', 'i'))
    TRY_V1(enum cgroup_subsys_id___owner, memory_cgrp_id___owner, LETTERS('j', 'o', 'b', 'i'))
#undef TRY_V1
    if (!node) {
        node = (__u64)BPF_CORE_READ(set, dfl_cgrp, kn);
        hierarchy = 0;
    }
    const __u64 id = BPF_CORE_READ((struct kernfs_node*)node, id) | hierarchy << 56;
    describe_cgroup(id, node, true);
    return id;
}
