// What the probe can do without. Each detail lists the fields that only it reads, and is left out on a kernel that has
// moved one of them: the verifier drops the code behind a condition that libbpf has made false.
#pragma once

#include "io/nfs/kernel_types.bpf.h"
#include "io/nfs/nfs_abi.h"

const volatile __u8 has_nfs;

static __always_inline bool knows_mounts(void) {
    return HAS(mount___nfs, mnt_parent) & HAS(mount___nfs, mnt_mountpoint) & HAS(mount___nfs, mnt.mnt_root) &
           HAS(mount___nfs, mnt.mnt_sb) & HAS(mount___nfs, mnt_ns) & HAS(nsproxy___nfs, mnt_ns) &
           HAS(fs_struct___nfs, root) & HAS(file___nfs, private_data);
}

static __always_inline bool chains_mounts(void) {
    return HAS(super_block___chained, s_mounts) & HAS(mount___chained, mnt_next_for_sb);
}

static __always_inline bool knows_mounts_of_file_systems(void) {
    return knows_mounts() & (chains_mounts() | (HAS(super_block___nfs, s_mounts) & HAS(mount___nfs, mnt_instance)));
}

static __always_inline bool knows_files_of_metadata(void) {
    return HAS(nfs_inode___nfs, fh) & HAS(nfs_inode___nfs, vfs_inode) & HAS(inode___nfs, i_data.host) &
           HAS(inode___nfs, i_dentry.first) & HAS(super_block___nfs, s_magic) & HAS(rpc_clnt___nfs, cl_vers) &
           HAS(rpc_procinfo___nfs, p_statidx) & (HAS(dentry___nfs, d_u.d_alias) | HAS(dentry___flat, d_alias));
}

static __always_inline bool knows_calls_in_flight(void) {
    return HAS(nsproxy___nfs, net_ns) & HAS(net___nfs, list) & HAS(net___nfs, gen) & HAS(net___nfs, proc_net) &
           HAS(net_generic___nfs, s.len) & HAS(proc_dir_entry___nfs, parent) & HAS(proc_dir_entry___nfs, name) &
           HAS(sunrpc_net___nfs, proc_net_rpc) & HAS(sunrpc_net___nfs, all_clients) & HAS(rpc_clnt___nfs, cl_clients) &
           HAS(rpc_clnt___nfs, cl_tasks) & HAS(rpc_clnt___nfs, cl_xprt) & HAS(rpc_task___nfs, tk_task) &
           HAS(rpc_task___nfs, tk_xprt) & HAS(rpc_task___nfs, tk_start) & HAS(rpc_rqst___nfs, rq_xtime);
}

static __always_inline bool knows_wait_queues(void) {
    return HAS(rpc_xprt___nfs, backlog) & HAS(rpc_wait_queue___nfs, qlen) & HAS(rpc_wait_queue___nfs, tasks) &
           HAS(rpc_task___nfs, u.tk_wait.list) & HAS(rpc_task___nfs, u.tk_wait.links);
}

static __always_inline bool knows_slot_tables(void) {
    return knows_wait_queues() & HAS(nfs_net___nfs, proc_nfsfs) & HAS(nfs_net___nfs, nfs_client_list) &
           HAS(nfs_client___nfs, cl_share_link) & HAS(nfs_client___nfs, cl_session) &
           HAS(nfs4_session___nfs, fc_slot_table) & HAS(nfs4_slot_table___nfs, slot_tbl_waitq);
}

static __always_inline bool knows_sockets(void) {
    return HAS(sock_xprt___nfs, inet) & HAS(sock___tcp, sk_user_data) & HAS(sock___tcp, __sk_common.skc_num);
}

static __always_inline bool knows_tcp(void) {
    return knows_sockets() & HAS(sock_xprt___nfs, recv.len) & HAS(rpc_xprt___nfs, stat.connect_start) &
           knows_tcp_state();
}

static __always_inline bool knows_locks(void) {
    return HAS(nfs_server___nfs, client) & HAS(super_block___nfs, s_fs_info) & HAS(rpc_clnt___nfs, cl_xprt);
}

static __always_inline bool knows_answers_of_lockd(void) {
    return (HAS(nlm_res___nfs, status) | HAS(lockd_res___nfs, status)) & HAS(rpc_task___nfs, tk_msg.rpc_resp);
}

// A set of nfs_detail, without those that the survey finds out for itself.
static __always_inline int lost_details(void) {
    int lost = knows_tcp() ? 0 : NFS_DETAIL_TCP;
    if (!has_nfs)
        return lost;
    if (!knows_locks() || !knows_answers_of_lockd())
        lost |= NFS_DETAIL_LOCKS;
    if (!knows_mounts())
        lost |= NFS_DETAIL_MOUNTS;
    else if (!knows_mounts_of_file_systems())
        lost |= NFS_DETAIL_MOUNTS_OF_METADATA;
    return lost | (knows_files_of_metadata() ? 0 : NFS_DETAIL_FILES_OF_METADATA);
}
