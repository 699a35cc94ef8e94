// Confines a probe to one cgroup, or lets it watch the whole host.
#pragma once

#include "bpf/task_types.bpf.h"

const volatile __u8 watches_whole_host;

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} watched_cgroup SEC(".maps");

static __always_inline bool current_is_watched(void) {
    return watches_whole_host || bpf_current_task_under_cgroup(&watched_cgroup, 0) == 1;
}
