// Finds the mount through which a process sees a file.
#pragma once

#include "io/nfs/details.bpf.h"
#include "owner/owner.bpf.h"

enum { SEARCH_STEPS_A_CALL = 32, MOST_SEARCH_CALLS = 128, RECENT_MOUNTS = 256 };

// In place of a mount: a stacked file system, such as overlay, opened the file for itself.
#define OPENED_BY_STACK 1ULL

#define READ_MOUNT(mount, field) (knows_mounts() ? (__u64)READ_AT(mount___nfs, mount, field) : 0)

// The oldest mount of a file system in a namespace. It mostly shows the file, and finding it may take a whole list.
struct checked_pair oldest_mounts[RECENT_MOUNTS];

static __always_inline __u64 mount_of(const void* vfsmount) {
    return knows_mounts() && vfsmount ? address_of(vfsmount) - OFFSET_OF(mount___nfs, mnt) : 0;
}

struct mount_search {
    __u64 file_system;
    __u64 mount_namespace;
    __u64 dentry;
    __u64 mount;
    __u64 climbed_to;  // An ancestor of the dentry, or zero between two mounts.
    __u64 is_guess;    // `mount` is from oldest_mounts, and the list has not been begun.
    __u64 oldest;
    __u64 found;
};

// Zero begins and ends the list.
static __always_inline __u64 next_mount(__u64 file_system, __u64 mount) {
    if (chains_mounts())
        return mount ? (__u64)READ_AT(mount___chained, mount, mnt_next_for_sb)
                     : (__u64)READ_AT(super_block___chained, file_system, s_mounts);
    const __u64 head = file_system + OFFSET_OF(super_block___nfs, s_mounts);
    const __u64 node = read_word(mount ? mount + OFFSET_OF(mount___nfs, mnt_instance) : head);
    return node && node != head ? node - OFFSET_OF(mount___nfs, mnt_instance) : 0;
}

// Two nested loops in one: over the mounts, and up from the file. Returns whether to go on.
__noinline int search_one_step(struct mount_search* search) {
    if (!search || !knows_mounts_of_file_systems())
        return false;
    if (!search->climbed_to) {
        search->mount = next_mount(search->file_system, search->is_guess ? 0 : search->mount);
        search->is_guess = false;
        if (!search->mount)
            return false;
        if ((__u64)READ_AT(mount___nfs, search->mount, mnt_ns) != search->mount_namespace)
            return true;
        if (chains_mounts() || !search->oldest)
            search->oldest = search->mount;
    }
    const __u64 dentry = search->climbed_to ?: search->dentry;
    if (dentry == (__u64)READ_AT(mount___nfs, search->mount, mnt.mnt_root)) {
        search->found = search->mount;
        search->climbed_to = 0;
        return chains_mounts() && !search->is_guess;
    }
    const __u64 parent = (__u64)READ_AT(dentry___nfs, dentry, d_parent);
    search->climbed_to = parent == dentry ? 0 : parent;
    return true;
}

// Before 5.17 there is no bpf_loop, and the verifier follows each turn of a loop. It checks a global function only
// once, so a long loop is two short ones.
__noinline int search_some_steps(struct mount_search* search) {
#pragma nounroll
    for (int step = 0; step < SEARCH_STEPS_A_CALL; step++) {
        if (!search_one_step(search))
            return false;
    }
    return true;
}

// The NFS client does not pass the mount down with a metadata request. Take the oldest one that shows the file.
__noinline __u64 mount_showing(__u64 dentry, __u64 mount_namespace, __u64 epoch) {
    if (!dentry || !mount_namespace)
        return 0;
    struct mount_search search = {(__u64)READ_AT(dentry___nfs, dentry, d_sb), mount_namespace, dentry};
    const __u64 key = mix(mix(mix(0, search.file_system), mount_namespace), epoch);
    struct checked_pair* recent = &oldest_mounts[key % RECENT_MOUNTS];
    const __u64 guess = recent->value;
    if ((recent->check ^ guess) == key && READ_MOUNT(guess, mnt_ns) == mount_namespace) {
        search.mount = guess;
        search.climbed_to = dentry;
        search.is_guess = true;
    }
#pragma nounroll
    for (int call = 0; call < MOST_SEARCH_CALLS && search_some_steps(&search); call++) {
    }
    if (search.oldest) {
        recent->value = search.oldest;
        recent->check = key ^ search.oldest;
    }
    return search.found;
}

// The mount that a file was opened through, if it is in somebody's tree. Dirty mapped pages can outlive the file.
__noinline __u64 mount_opened(__u64 context, __u64 dentry) {
    enum { MNT_NS_INTERNAL = -22 };
    if (!has_nfs || !knows_mounts() || !HAS(nfs_open_context___nfs, flock_owner))
        return 0;
    const void* file = READ_AT(nfs_open_context___nfs, context, flock_owner);
    if ((__u64)READ_AT(file___nfs, file, private_data) != context)
        return 0;
    const __u64 mount = address_of(READ_AT(file___nfs, file, f_path.mnt)) - OFFSET_OF(mount___nfs, mnt);
    const __s64 namespace = (__s64)READ_AT(mount___nfs, mount, mnt_ns);
    if (!namespace)
        return 0;
    // Overlay has a private copy of each mount below it. Before 6.5, it gives such a file its own mount instead.
    if (namespace == MNT_NS_INTERNAL || READ_AT(mount___nfs, mount, mnt.mnt_sb) != READ_AT(dentry___nfs, dentry, d_sb))
        return OPENED_BY_STACK;
    return (__u64)READ_AT(mount___nfs, mount, mnt_parent) == mount ? 0 : mount;
}
