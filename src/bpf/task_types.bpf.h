// The few kernel types about processes that our programs read. libbpf finds each field's real place when it loads
// a program, so the build does not depend on the builder's kernel, and the order of fields here means nothing.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

// Unpacks a tracepoint's or a function's arguments: ARGUMENT(ctx, 0, struct sock *).
#define ARGUMENT(ctx, position, type) ((type)(unsigned long)((unsigned long long*)(ctx))[position])

struct qstr {
    const unsigned char* name;
    __u32 len;
} KERNEL_TYPE;

struct dentry {
    struct qstr d_name;
    struct dentry* d_parent;
    struct inode* d_inode;
    struct super_block* d_sb;
} KERNEL_TYPE;

struct path {
    struct vfsmount* mnt;
    struct dentry* dentry;
} KERNEL_TYPE;

struct file {
    struct path f_path;
    void* private_data;
} KERNEL_TYPE;

struct fdtable {
    unsigned int max_fds;
    struct file** fd;
} KERNEL_TYPE;

struct files_struct {
    struct fdtable* fdt;
} KERNEL_TYPE;

struct mm_struct {
    struct file* exe_file;
    unsigned long arg_start;
    unsigned long arg_end;
    unsigned long env_start;
    unsigned long env_end;
} KERNEL_TYPE;

typedef struct {
    __u32 val;
} KERNEL_TYPE kuid_t;

struct cred {
    kuid_t uid;
    kuid_t euid;
    kuid_t fsuid;
} KERNEL_TYPE;

struct kernfs_node {
    struct kernfs_node* parent;
    const char* name;
    __u64 id;
} KERNEL_TYPE;

// Since 6.15.
struct kernfs_node___renamed {
    struct kernfs_node* __parent;
} KERNEL_TYPE;

struct cgroup_subsys_state {
    struct cgroup* cgroup;
    __u64 serial_nr;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node* kn;
    int level;
    struct cgroup* ancestors[1];
} KERNEL_TYPE;

// Before 6.1.
struct cgroup___by_id {
    __u64 ancestor_ids[1];
} KERNEL_TYPE;

enum cgroup_subsys_id { freezer_cgrp_id };

struct list_head {
    struct list_head* next;
    struct list_head* prev;
} KERNEL_TYPE;

struct css_set {
    struct list_head cgrp_links;
    struct cgroup* dfl_cgrp;
    struct cgroup_subsys_state* subsys[1];
} KERNEL_TYPE;

struct task_struct {
    void* stack;
    unsigned int flags;
    int pid;
    int tgid;
    __u64 start_time;
    __u64 self_exec_id;
    char comm[16];
    struct task_struct* group_leader;
    struct mm_struct* mm;
    struct files_struct* files;
    struct fs_struct* fs;
    const struct cred* real_cred;  // Unlike `cred`, it stays while a stacked file system acts as its mounter.
    struct css_set* cgroups;
} KERNEL_TYPE;

enum { PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };

// The verifier allows no arithmetic on a pointer, but takes the result of a byte swap for a plain number.
static __always_inline __u64 address_of(const void* pointer) {
    __u64 address = (__u64)pointer;
    asm volatile("%0 = be64 %0; %0 = be64 %0" : "+r"(address));
    return address;
}

// A lock on per-CPU data that never waits: it fails if this program interrupted or preempted the holder. Linux 5.10
// refuses any object with an atomic exchange, even in code that never runs, so it is made of additions.
static __always_inline void unlock(__u64* holders) {
    __sync_fetch_and_add(holders, -1);
}

static __always_inline bool try_lock(__u64* holders) {
    __sync_fetch_and_add(holders, 1);
    if (*(volatile __u64*)holders == 1) {
        return true;
    }
    unlock(holders);
    return false;
}
