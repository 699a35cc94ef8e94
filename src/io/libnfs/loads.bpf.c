// Tells the agent of each process that maps libnfs.
#include "bpf/task_types.bpf.h"

const volatile __u8 watches_whole_host;

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} watched_cgroup SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 * 1024);
} loaders SEC(".maps");

SEC("fentry/security_mmap_file")
int map_file(__u64* arguments) {
    enum { PROT_EXEC = 4 };
    const struct file* file = ARGUMENT(arguments, 0, const struct file*);
    if (!(watches_whole_host || bpf_current_task_under_cgroup(&watched_cgroup, 0) == 1) || !file ||
        !(arguments[1] & PROT_EXEC))
        return 0;
    __u64 start = 0;
    bpf_probe_read_kernel(&start, sizeof start, file->f_path.dentry->d_name.name);
    if (start == *(const __u64*)"libnfs.s") {
        __u32 pid = bpf_get_current_pid_tgid() >> 32;
        bpf_ringbuf_output(&loaders, &pid, sizeof pid, 0);
    }
    return 0;
}

char LICENSE[] SEC("license") = "GPL";
