// The fields of the kernel's types that the tracer reads. libbpf finds each one's real place when it loads a program.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
    unsigned long flags;
    __u32 status;
    union {
        struct {
            __u32 count;
        } preempt;
    };
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigpending {
    sigset_t signal;
};

struct signal_struct {
    struct sigpending shared_pending;
};

struct super_block {
    __u32 s_dev;
};

struct inode {
    unsigned short i_mode;
    struct super_block* i_sb;
};

struct qstr {
    const unsigned char* name;
};

struct dentry {
    struct qstr d_name;
};

struct path {
    struct dentry* dentry;
};

struct file {
    struct path f_path;
    struct inode* f_inode;
    void* private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file** fd;
};

struct files_struct {
    struct fdtable* fdt;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    void* stack;
    unsigned int flags;
    int pid;
    int tgid;
    char comm[16];
    struct files_struct* files;
    struct signal_struct* signal;
    struct sigpending pending;
    sigset_t blocked;
};

// Before 5.14.
struct task_struct___long_state {
    long state;
};

#ifdef __TARGET_ARCH_arm64
struct pt_regs {
    __u64 orig_x0;
    int syscallno;
};
#else
struct pt_regs {
    unsigned long bx;
    unsigned long di;
    unsigned long orig_ax;
};
#endif

struct pcpu_hot {
    int preempt_count;
};

struct in6_addr {};

struct sock_common {
    __u32 skc_daddr;
    struct in6_addr skc_v6_daddr;
    unsigned short skc_family;
    __u16 skc_num;
    __u16 skc_dport;
};

typedef struct {
    char locked;
} spinlock_t;

typedef struct {
    spinlock_t slock;
} socket_lock_t;

struct sock {
    struct sock_common __sk_common;
    socket_lock_t sk_lock;
};

struct socket {
    struct sock* sk;
};

struct gendisk {
    char disk_name[32];
};

struct block_device {
    struct gendisk* bd_disk;
};

struct bio {
    struct block_device* bi_bdev;
    __u32 bi_opf;
};

// Before 5.12.
struct bio___of_disk {
    struct gendisk* bi_disk;
};

struct request_queue {
    struct gendisk* disk;
};

struct request {
    struct request_queue* q;
    __u32 cmd_flags;
};

// Before 5.17.
struct request___of_disk {
    struct gendisk* rq_disk;
};

struct work_struct {
    long data;
};

struct rpc_procinfo {
    const char* p_name;
};

struct rpc_message {
    const struct rpc_procinfo* rpc_proc;
};

struct rpc_xprt {
    const char* servername;
};

struct rpc_task {
    union {
        struct work_struct tk_work;
    } u;
    struct rpc_message tk_msg;
    struct rpc_xprt* tk_xprt;
    __s64 tk_start;
    unsigned short tk_flags;
};

#pragma clang attribute pop

enum { TASK_INTERRUPTIBLE = 1, TASK_DEAD = 0x80, RPC_TASK_ASYNC = 1 };
enum { PF_EXITING = 4, PF_IO_WORKER = 0x10, PF_WQ_WORKER = 0x20, PF_KTHREAD = 0x200000, PF_NO_SETAFFINITY = 0x4000000 };
