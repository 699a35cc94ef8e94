// Finds whom and what a request is for, numbers both, and tells the agent their names once in each epoch.
// This is the slow path: a steady reader or writer comes here once a second.
#pragma once

#include "bpf/confined.bpf.h"
#include "io/nfs/mounts.bpf.h"

enum {
    NFS_MAGIC = 0x6969,
    MOST_PATH_STEPS = 256,
    NAME_BUFFERS = 4,

    MOST_PARTIES = 1024,
    MOST_NEW_FILES = 1024,
    // Beyond MOST_NEW_FILES, a file is named only if it was in the last epoch, or has been asked for this often in
    // this one.
    MOST_BUSY_FILES = 256,
    REQUESTS_OF_A_BUSY_FILE = 8,
};

#define BUSY_FILE (1U << 31)
// The request began outside the watched cgroup.
#define NOT_WATCHED (~0ULL)

// An owner, and how the file tree looks from there.
struct viewer {
    struct owner owner;
    __u64 mount_namespace;
    __u64 root_mount;
    __u64 root_dentry;
    __u64 flags;
};

// `who` is the address of a files_struct, which a lock context names too, or a uid.
struct user_key {
    __u64 inode;
    __u64 who;
};

struct numbered {
    __u32 number;
    __u32 epoch;
    __u32 refusals;
};

struct walk {
    __u64 dentry;
    __u64 mount;  // Zero keeps the walk within one file system.
    __u64 last_dentry;
    __u64 last_mount;
    __u64 flags;
};

struct name_buffer {
    __u64 busy;
    __u64 level;  // Its key.
    struct walk walk;
    struct nfs_name_event head;
    char path[NFS_PATH_BYTES + NFS_NAME_BYTES];
};

__u32 epoch;
__u32 parties_named;
__u32 files_named;
__u32 last_number;
__u64 users_version;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 512 * 1024);
} events SEC(".maps");

// Who last wrote to, or asked about, a file. An evicted entry costs the program and job, but not the uid.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct user_key);
    __type(value, struct viewer);
} users SEC(".maps");

// What the agent has been told. An evicted entry is told again under a new number.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct numbered);
} numbers SEC(".maps");

// Several for each CPU: from 7.0 on, a tracepoint's program can be preempted by another.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, NAME_BUFFERS);
    __type(key, __u32);
    __type(value, struct name_buffer);
} name_buffers SEC(".maps");

static __always_inline struct task_struct___nfs* current_task(void) {
    return (struct task_struct___nfs*)bpf_get_current_task_btf();
}

static __always_inline void view_from_current(struct viewer* viewer) {
    struct task_struct___nfs* task = current_task();
    if (!current_owner(process_stamp((const void*)task), &viewer->owner))
        viewer->owner = (struct owner){.uid = task->real_cred->uid.val};
    if (knows_mounts()) {
        viewer->mount_namespace = address_of(task->nsproxy->mnt_ns);
        viewer->root_mount = mount_of(task->fs->root.mnt);
        viewer->root_dentry = address_of(task->fs->root.dentry);
    }
    viewer->flags = NFS_HAS_OWNER;
}

__noinline int remember_user(__u64 inode, __u64 who, const struct viewer* viewer) {
    if (!viewer)
        return 0;
    const struct user_key key = {inode, who};
    const __u64* known = bpf_map_lookup_elem(&users, &key);
    __u64 difference = !known;
    for (unsigned i = 0; known && i < sizeof *viewer / sizeof *known; i++)
        difference |= known[i] ^ ((const __u64*)viewer)[i];
    if (difference) {
        // 6.1 takes a map's value only from the stack.
        const struct viewer copy = *viewer;
        bpf_map_update_elem(&users, &key, &copy, BPF_ANY);
        __sync_fetch_and_add(&users_version, inode != 0);
    }
    return 0;
}

// Returns whether to go on.
__noinline int walk_one_step(__u32 level) {
    struct name_buffer* buffer = bpf_map_lookup_elem(&name_buffers, &level);
    if (!buffer)
        return false;
    struct walk* walk = &buffer->walk;
    if (walk->dentry == walk->last_dentry && walk->mount == walk->last_mount) {
        walk->flags = NFS_HAS_PATH;
        return false;
    }
    if (walk->mount && knows_mounts() && walk->dentry == (__u64)READ_AT(mount___nfs, walk->mount, mnt.mnt_root)) {
        const __u64 above = (__u64)READ_AT(mount___nfs, walk->mount, mnt_parent);
        if (above == walk->mount) {
            walk->flags = NFS_HAS_PATH;
            return false;
        }
        walk->dentry = (__u64)READ_AT(mount___nfs, walk->mount, mnt_mountpoint);
        walk->mount = above;
        return true;
    }
    const __u64 parent = (__u64)READ_AT(dentry___nfs, walk->dentry, d_parent);
    if (!parent || parent == walk->dentry) {
        walk->flags = NFS_HAS_PATH | NFS_PATH_IN_EXPORT;
        return false;
    }
    const void* name = READ_AT(dentry___nfs, walk->dentry, d_name.name);
    __u64 used = buffer->head.path_bytes;
    barrier_var(used);
    if (used >= NFS_PATH_BYTES)
        return false;
    const long length = bpf_probe_read_kernel_str(&buffer->path[used], NFS_NAME_BYTES, name);
    if (length <= 0)
        return false;
    buffer->head.path_bytes = used + length;
    walk->dentry = parent;
    return true;
}

// Takes a buffer, which announce() gives back.
static __always_inline struct name_buffer* begin_name(__u32 kind) {
#pragma nounroll
    for (__u32 level = 0; level < NAME_BUFFERS; level++) {
        struct name_buffer* buffer = bpf_map_lookup_elem(&name_buffers, &(__u32){level});
        if (buffer && try_lock(&buffer->busy)) {
            buffer->level = level;
            buffer->head = (struct nfs_name_event){.kind = kind};
            return buffer;
        }
    }
    return NULL;
}

// Completes what begin_name began. Gives the new number, or zero if the agent is too far behind to hear of it.
__noinline __u32 announce(__u32 level, __u64 dentry, __u64 mount, __u64 last_dentry, __u64 last_mount) {
    struct name_buffer* buffer = bpf_map_lookup_elem(&name_buffers, &(__u32){level});
    if (!buffer)
        return 0;
    if (dentry) {
        buffer->walk = (struct walk){dentry, mount, last_dentry, last_mount, NFS_HAS_PATH | NFS_PATH_IS_CUT};
#pragma nounroll
        for (int step = 0; step < MOST_PATH_STEPS && walk_one_step(level); step++) {
        }
        buffer->head.flags |= buffer->walk.flags;
    }
    buffer->head.number |= __sync_fetch_and_add(&last_number, 1) % (NFS_NO_FILE - 1) + 1;
    __u64 bytes = sizeof buffer->head + buffer->head.path_bytes;
    barrier_var(bytes);
    const bool is_told = bytes <= sizeof buffer->head + sizeof buffer->path &&
                         !bpf_ringbuf_output(&events, &buffer->head, bytes, BPF_RB_NO_WAKEUP);
    const __u32 number = is_told ? buffer->head.number : 0;
    unlock(&buffer->busy);
    return number;
}

__noinline __u32 party_number(const struct viewer* viewer, __u64 mount, __u64 top) {
    if (!viewer)
        return 0;
    __u64 identity = mix(mix(1, mount), READ_MOUNT(mount, mnt_mountpoint));
    for (unsigned i = 0; i < sizeof *viewer / sizeof(__u64); i++)
        identity = mix(identity, ((const __u64*)viewer)[i]);
    const struct numbered* known = bpf_map_lookup_elem(&numbers, &identity);
    if (known && known->epoch == epoch)
        return known->number;

    struct name_buffer* buffer =
        __sync_fetch_and_add(&parties_named, 1) < MOST_PARTIES ? begin_name(NFS_EVENT_PARTY) : NULL;
    if (!buffer)
        return 0;
    buffer->head.flags = viewer->flags;
    buffer->head.owner = viewer->owner;
    const struct numbered fresh = {announce(buffer->level, top, mount, viewer->root_dentry, viewer->root_mount), epoch};
    if (fresh.number)
        bpf_map_update_elem(&numbers, &identity, &fresh, BPF_ANY);
    return fresh.number;
}

__noinline __u32 file_number(__u64 dentry, __u64 top) {
    // The name's hash is salted with the parent, so a rename makes a new identity at once.
    const __u64 identity = mix(mix(mix(0, dentry), top), READ_AT(dentry___nfs, dentry, d_name.hash_len));
    struct numbered* known = bpf_map_lookup_elem(&numbers, &identity);
    if (known && known->number && known->epoch == epoch)
        return known->number;

    if (known && !known->number && known->epoch != epoch)
        *known = (struct numbered){0, epoch, 0};
    const bool busy =
        known && (known->number ? known->epoch + 1 == epoch : ++known->refusals >= REQUESTS_OF_A_BUSY_FILE);
    struct numbered fresh = {0, epoch, 1};
    const bool has_room = files_named < (busy ? MOST_NEW_FILES + MOST_BUSY_FILES : MOST_NEW_FILES);
    struct name_buffer* buffer = has_room ? begin_name(NFS_EVENT_FILE) : NULL;
    if (buffer) {
        __sync_fetch_and_add(&files_named, 1);
        buffer->head.number = busy ? BUSY_FILE : 0;
        if (HAS(inode___nfs, i_size))
            buffer->head.file_bytes = READ_AT(dentry___nfs, dentry, d_inode, i_size);
        fresh.number = announce(buffer->level, dentry, 0, top, 0);
    }
    if (fresh.number || !known || known->number)
        bpf_map_update_elem(&numbers, &identity, &fresh, BPF_ANY);
    return fresh.number;
}

static __always_inline __u64 subject_of(const struct viewer* viewer, __u64 dentry, __u64 mount) {
    if (!mount)
        mount = mount_showing(dentry, viewer->mount_namespace, epoch);
    // Where the mount point's path ends and the file's begins. A process may be confined to a directory of the mount.
    const __u64 top = mount && mount == viewer->root_mount ? viewer->root_dentry : READ_MOUNT(mount, mnt.mnt_root);
    const __u64 party = party_number(viewer, mount, top);
    return party ? party << 32 | (dentry ? file_number(dentry, top) : NFS_NO_FILE) : 0;
}

static __always_inline __u64 inode_holding(__u64 file_handle) {
    const __u64 inode = file_handle - OFFSET_OF(nfs_inode___nfs, fh) + OFFSET_OF(nfs_inode___nfs, vfs_inode);
    if ((__u64)READ_AT(inode___nfs, inode, i_data.host) != inode)
        return 0;
    return READ_AT(inode___nfs, inode, i_sb, s_magic) == NFS_MAGIC ? inode : 0;
}

// Nearly every call's arguments point to a file handle that lies inside its inode. Where the pointer stands differs.
__noinline __u64 inode_asked_about(__u64 task) {
    enum { AFTER_SEQUENCE = 2 * 8, V4_CREATE_DIRECTORY = 8 * 8, V4_SYMLINK = 24, V4_CREATE = 25 };
    if (!has_nfs || !knows_files_of_metadata())
        return 0;
    const __u64 arguments = (__u64)READ_AT(rpc_task___nfs, task, tk_msg.rpc_argp);
    if (READ_AT(rpc_task___nfs, task, tk_client, cl_vers) < 4)
        return inode_holding(arguments) ?: inode_holding(read_word(arguments))
                                        ?: inode_holding(read_word(arguments + AFTER_SEQUENCE));
    const __u32 procedure = READ_AT(rpc_task___nfs, task, tk_msg.rpc_proc, p_statidx);
    const bool creates = procedure == V4_SYMLINK || procedure == V4_CREATE;
    return inode_holding(read_word(arguments + (creates ? V4_CREATE_DIRECTORY : AFTER_SEQUENCE)));
}

// Of several hard links, the one that was looked up last.
__noinline __u64 dentry_of(__u64 inode) {
    if (!inode || !knows_files_of_metadata())
        return 0;
    const __u64 alias = (__u64)READ_AT(inode___nfs, inode, i_dentry.first);
    if (!alias)
        return 0;
    if (HAS(dentry___flat, d_alias))
        return alias - OFFSET_OF(dentry___flat, d_alias);
    return alias - OFFSET_OF(dentry___nfs, d_u.d_alias);
}

// A read or a write has both its task and its arguments inside an nfs_pgio_header.
static __always_inline bool is_data_request(__u64 task, const void* calldata, const void* arguments) {
    const __u64 header = address_of(calldata);
    return has_nfs && task - header == OFFSET_OF(nfs_pgio_header___nfs, task) &&
           address_of(arguments) - header == OFFSET_OF(nfs_pgio_header___nfs, args);
}

enum occasion {
    AT_ITS_START,
    AT_WRITEBACK,  // Whoever flushes a page, it belongs to the process that dirtied it.
    AFTER_ITS_START,
};

// `current` is null unless the current process is the requester.
__noinline __u64 identify_request(__u64 task, const struct viewer* current, enum occasion occasion) {
    __u64 inode = 0, dentry = 0, mount = 0, files = 0;
    const void* calldata = READ_AT(rpc_task___nfs, task, tk_calldata);
    const void* credential = READ_AT(rpc_task___nfs, task, tk_msg.rpc_cred);

    // The task of a data request is still blank when its tracepoint fires, so the caller marks it in the low bit.
    if (has_nfs && ((task & 1) || is_data_request(task, calldata, READ_AT(rpc_task___nfs, task, tk_msg.rpc_argp)))) {
        const __u64 header = (task & ~1ULL) - OFFSET_OF(nfs_pgio_header___nfs, task);
        const __u64 context = (__u64)READ_AT(nfs_pgio_header___nfs, header, args.context);
        credential = READ_AT(nfs_pgio_header___nfs, header, cred);
        files = (__u64)READ_AT(nfs_pgio_header___nfs, header, args.lock_context, lockowner);
        inode = (__u64)READ_AT(nfs_pgio_header___nfs, header, inode);
        dentry = (__u64)READ_AT(nfs_open_context___nfs, context, dentry);
        mount = mount_opened(context, dentry);
    } else {
        inode = inode_asked_about(task);
        dentry = dentry_of(inode);
    }

    const __u32 uid = READ_AT(cred___nfs, credential, fsuid.val);
    // A worker may have to commit or retry this transfer.
    if (current && files)
        remember_user(inode, uid, current);
    // The credential is that of whoever mounted the stack, which says nothing about this request.
    if (mount == OPENED_BY_STACK)
        credential = NULL;

    struct viewer viewer = {};
    const struct viewer* known = current;
    if (!known && occasion == AT_WRITEBACK)
        known = bpf_map_lookup_elem(&users, &(struct user_key){inode, files});
    if (!known && credential && inode)
        known = bpf_map_lookup_elem(&users, &(struct user_key){inode, uid});
    if (known) {
        viewer = *known;
    } else if (!watches_whole_host) {
        return NOT_WATCHED;
    } else if (credential) {
        viewer.owner.uid = uid;
        viewer.flags = NFS_HAS_OWNER;
    } else if (occasion == AFTER_ITS_START || mount == OPENED_BY_STACK) {
        viewer.flags = NFS_BEGAN_UNSEEN;
    }
    return subject_of(&viewer, dentry, mount == OPENED_BY_STACK ? 0 : mount);
}

__noinline __u64 identify_own_request(__u64 task) {
    if (!current_is_watched())
        return NOT_WATCHED;
    struct viewer viewer = {};
    view_from_current(&viewer);
    // An exiting process closes its files after it has left its namespaces. Its like have seen the same tree.
    const __u64 kind_of_process = mix(mix(viewer.owner.program, viewer.owner.cgroup), viewer.owner.uid);
    if (viewer.mount_namespace) {
        remember_user(0, kind_of_process, &viewer);
    } else {
        const struct viewer* earlier = bpf_map_lookup_elem(&users, &(struct user_key){0, kind_of_process});
        if (earlier)
            viewer = *earlier;
    }
    return identify_request(task, &viewer, AT_ITS_START);
}
