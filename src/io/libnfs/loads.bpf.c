// Tells the agent of each process that maps libnfs.
#include "bpf/confined.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 * 1024);
} loaders SEC(".maps");

SEC("fentry/security_mmap_file")
int map_file(__u64* arguments) {
    enum { PROT_EXEC = 4 };
    const struct file* file = ARGUMENT(arguments, 0, const struct file*);
    if (!current_is_watched() || !file || !(arguments[1] & PROT_EXEC))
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
