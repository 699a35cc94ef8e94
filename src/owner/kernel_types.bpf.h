// The kernel's fields that only this directory reads. See bpf/task_types.bpf.h.
#pragma once

#include "bpf/task_types.bpf.h"

struct signal_struct___owner {
    struct {
        int counter;
    } live;
    int nr_threads;
} KERNEL_TYPE;

struct task_struct___owner {
    __u64 start_boottime;
    struct signal_struct___owner* signal;
} KERNEL_TYPE;

struct mm_struct___owner {
    unsigned long start_brk;
    unsigned long brk;
} KERNEL_TYPE;

struct cgroup___owner {
    struct cgroup_root* root;
} KERNEL_TYPE;

enum cgroup_subsys_id___owner { cpuset_cgrp_id___owner, cpuacct_cgrp_id___owner, memory_cgrp_id___owner };
