// The fields of the kernel's types that the NFS probe reads. libbpf finds their offsets when it loads the probe.
#pragma once

#include "io/remote/tcp.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___nfs {
    struct list_head___nfs* next;
};

struct cred___nfs {
    struct {
        __u32 val;
    } uid, euid, fsuid;
};

struct qstr___nfs {
    __u32 hash;
    __u64 hash_len;
    const unsigned char* name;
};

struct super_block___nfs {
    unsigned long s_magic;
    struct list_head___nfs s_mounts;
    void* s_fs_info;
};

// From 6.18 on, a file system's mounts are a chain that begins with the newest.
struct super_block___chained {
    struct mount___chained* s_mounts;
};

struct mount___chained {
    struct mount___chained* mnt_next_for_sb;
};

struct inode___nfs {
    struct super_block___nfs* i_sb;
    long long i_size;
    struct {
        void* first;
    } i_dentry;
    struct {
        void* host;
    } i_data;
};

struct dentry___nfs {
    struct dentry___nfs* d_parent;
    struct qstr___nfs d_name;
    struct inode___nfs* d_inode;
    struct super_block___nfs* d_sb;
    union {
        struct {
            void* next;
        } d_alias;
    } d_u;
};

// In 7.x the union has no name.
struct dentry___flat {
    struct {
        void* next;
    } d_alias;
};

struct vfsmount___nfs {
    struct dentry___nfs* mnt_root;
    struct super_block___nfs* mnt_sb;
};

struct mount___nfs {
    struct mount___nfs* mnt_parent;
    struct dentry___nfs* mnt_mountpoint;
    struct vfsmount___nfs mnt;
    struct list_head___nfs mnt_instance;
    void* mnt_ns;
};

struct path___nfs {
    struct vfsmount___nfs* mnt;
    struct dentry___nfs* dentry;
};

struct file___nfs {
    struct path___nfs f_path;
    struct inode___nfs* f_inode;
    void* private_data;
};

struct fs_struct___nfs {
    struct path___nfs root;
};

struct proc_dir_entry___nfs {
    struct proc_dir_entry___nfs* parent;
    char* name;
};

struct net_generic___nfs {
    struct {
        unsigned int len;
    } s;
};

struct net___nfs {
    struct list_head___nfs list;
    struct {
        unsigned int inum;
    } ns;
    struct proc_dir_entry___nfs* proc_net;
    struct net_generic___nfs* gen;
};

struct nsproxy___nfs {
    void* mnt_ns;
    struct net___nfs* net_ns;
};

struct task_struct___nfs {
    unsigned int flags;
    __u64 start_time;
    __u64 self_exec_id;
    const struct cred___nfs* cred;
    const struct cred___nfs* real_cred;
    struct fs_struct___nfs* fs;
    void* files;
    struct nsproxy___nfs* nsproxy;
    void* cgroups;
};

struct vm_area_struct___nfs {
    struct file___nfs* vm_file;
};

struct vm_fault___nfs {
    struct vm_area_struct___nfs* vma;
};

struct sunrpc_net___nfs {
    struct proc_dir_entry___nfs* proc_net_rpc;
    struct list_head___nfs all_clients;
};

struct rpc_wait_queue___nfs {
    struct list_head___nfs tasks[4];
    unsigned int qlen;
};

struct rpc_xprt___nfs {
    unsigned int id;
    struct rpc_wait_queue___nfs backlog;
    struct {
        __u16 ss_family;
    } addr;
    unsigned long state;
    struct {
        unsigned long connect_count, connect_start;
    } stat;
    struct net___nfs* xprt_net;
    const char* address_strings[6];
};

struct sock_xprt___nfs {
    struct sock___tcp* inet;
    struct {
        __u32 len;
    } recv;
    unsigned short srcport;
};

struct rpc_program___nfs {
    const char* name;
};

struct rpc_clnt___nfs {
    struct list_head___nfs cl_clients;
    struct list_head___nfs cl_tasks;
    struct rpc_xprt___nfs* cl_xprt;
    __u32 cl_prog;
    __u32 cl_vers;
    const struct rpc_program___nfs* cl_program;
};

struct rpc_procinfo___nfs {
    __u32 p_statidx;
    const char* p_name;
};

struct rpc_rqst___nfs {
    struct rpc_xprt___nfs* rq_xprt;
    unsigned long rq_xmit_bytes_sent;
    unsigned long rq_reply_bytes_recvd;
    __s64 rq_xtime;
    int rq_ntrans;
};

struct rpc_task___nfs {
    int tk_status;
    struct list_head___nfs tk_task;
    struct {
        const struct rpc_procinfo___nfs* rpc_proc;
        void* rpc_argp;
        void* rpc_resp;
        const struct cred___nfs* rpc_cred;
    } tk_msg;
    void* tk_calldata;
    struct rpc_clnt___nfs* tk_client;
    struct rpc_xprt___nfs* tk_xprt;
    struct rpc_rqst___nfs* tk_rqstp;
    __s64 tk_start;
    unsigned short tk_timeouts;
    union {
        struct {
            struct list_head___nfs list, links;
        } tk_wait;
    } u;
};

struct nfs_net___nfs {
    struct proc_dir_entry___nfs* proc_nfsfs;
    struct list_head___nfs nfs_client_list;
};

struct nfs4_slot_table___nfs {
    struct rpc_wait_queue___nfs slot_tbl_waitq;
};

struct nfs4_session___nfs {
    struct nfs4_slot_table___nfs fc_slot_table;
};

struct nfs_client___nfs {
    struct list_head___nfs cl_share_link;
    void* cl_slot_tbl;
    void* cl_session;
    struct {
        void* net;
    } cl_uuid;
};

struct nfs_server___nfs {
    struct nfs_client___nfs* nfs_client;
    struct rpc_clnt___nfs* client;
};

struct nlm_res___nfs {
    __u32 status;
};

// Its name in 7.x.
struct lockd_res___nfs {
    __u32 status;
};

struct file_lock___nfs {
    void* fl_blocker;
};

// From 6.9 on.
struct file_lock___core {
    struct {
        void* flc_blocker;
    } c;
};

struct nfs_inode___nfs {
    struct {
        unsigned short size;
    } fh;
    struct inode___nfs vfs_inode;
};

struct nfs_open_context___nfs {
    void* flock_owner;
    struct dentry___nfs* dentry;
};

struct nfs_lock_context___nfs {
    void* lockowner;
};

struct nfs_pgio_header___nfs {
    struct inode___nfs* inode;
    const struct cred___nfs* cred;
    void* dreq;
    struct nfs_client___nfs* ds_clp;
    struct rpc_task___nfs task;
    struct {
        struct nfs_open_context___nfs* context;
        struct nfs_lock_context___nfs* lock_context;
        __u32 count;
    } args;
    struct {
        __u32 count;
    } res;
};

#pragma clang attribute pop
