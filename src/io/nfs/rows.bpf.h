// The tables that requests are summed in, and what is kept of a request between its start and its end.
// They are arrays, which the agent maps: a hash map's look-up alone would cost as much as all the rest.
#pragma once

#include "io/capture/sizes.bpf.h"
#include "io/nfs/subjects.bpf.h"

enum { MOST_PROBES = 16, SLOT_BITS = 13, SLOT_IS_DONE = 1, SLOT_IS_BEING_WRITTEN = 2 };

// The agent empties one half while the probe fills the other. A key is a hash of what the row is for, never zero.
__u64 nfs_keys[2][NFS_ROWS];
__u64 rpc_keys[2][RPC_ROWS];
struct rpc_row rpc_rows[2][RPC_ROWS];

// Both halves. Before 6.0, all global variables together cannot be as large.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 2 * NFS_ROWS);
    __type(key, __u32);
    __type(value, struct nfs_row);
} nfs_rows SEC(".maps");

// The subject of each rpc_task. It stays after the task ends, because a short read or a busy server restarts a task.
struct checked_pair slots[1 << SLOT_BITS];

// Subjects of running tasks whose slot another task has taken.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, __u64);
} displaced SEC(".maps");

static __always_inline __u64 slot_index(__u64 task) {
    return (task * 0x9e3779b97f4a7c15ULL) >> (64 - SLOT_BITS);
}

static __always_inline struct checked_pair* slot_of(__u64 task) {
    return &slots[slot_index(task)];
}

static __always_inline void displace(__u64 task, __u64 subject) {
    bpf_map_update_elem(&displaced, &task, &subject, BPF_ANY);
}

static __always_inline void keep_subject(__u64 task, __u64 subject) {
    volatile struct checked_pair* slot = slot_of(task);
    const __u64 check = slot->check;
    const __u64 other_subject = slot->value;
    const __u64 other_task = check ^ other_subject;
    const bool is_settled = check != SLOT_IS_BEING_WRITTEN;
    if (is_settled && !(other_task & SLOT_IS_DONE) && other_task && other_task != task)
        displace(other_task, other_subject);
    // Two CPUs may want the slot at once. The one that loses must know it.
    if (!is_settled || __sync_val_compare_and_swap(&slot->check, check, SLOT_IS_BEING_WRITTEN) != check) {
        displace(task, subject);
        return;
    }
    slot->value = subject;
    slot->check = task ^ subject;
}

static __always_inline __u64 subject_without_slot(__u64 task, bool has_ended) {
    const __u64* kept = bpf_map_lookup_elem(&displaced, &task);
    const __u64 subject = kept ? *kept : identify_request(task, NULL, AFTER_ITS_START);
    if (kept && has_ended)
        bpf_map_delete_elem(&displaced, &task);
    return subject;
}

static __always_inline __u64 kept_subject(__u64 task, bool has_ended) {
    struct checked_pair* slot = slot_of(task);
    const __u64 subject = slot->value;
    const __u64 check = task ^ subject;
    const __u64 found =
        has_ended ? __sync_val_compare_and_swap(&slot->check, check, check ^ SLOT_IS_DONE) : slot->check;
    return (found ^ check) <= SLOT_IS_DONE ? subject : subject_without_slot(task, has_ended);
}

// What a row is described from, when it is first used in an epoch.
struct call {
    __u64 client;
    __u64 transport;
    __u64 procedure;
    __u64 peer;  // A hash of the server's address.
    __u32 half;
    __u32 variant;  // The row's size_shift in the high half, and its error in the low half.
};

// In place of a procedure: a thread that is taking a lock.
#define TAKING_A_LOCK 1ULL

static __always_inline __u32 size_variant(__u32 bytes) {
    return size_shift(bytes) << 16;
}

// An NFS row is for a subject and a procedure, an RPC row for a transport and a program.
static __always_inline __u64 row_key(__u64 whose, __u64 what, __u64 peer) {
    return mix(mix(peer, what), whose) | 1ULL << 63;
}

// Procedures lie among the modules, so their addresses differ only in the low half.
static __always_inline __u64 nfs_row_key(const struct call* call, __u64 subject, __u64 variant) {
    return row_key(subject, call->procedure ^ variant << 32, call->peer);
}

// An rpc_peer in whole words: the kernel guards every load from its memory, however narrow.
struct peer_words {
    __u16 family;
    __u16 port;
    __u32 ipv4;
    __u64 ipv6[2];
};

// Of either kind of address: the other's bytes are zero.
static __always_inline __u64 peer_hash(const struct peer_words* peer, __u64 net) {
    barrier_var(peer);
    return mix(mix(net + peer->port, peer->ipv4 + peer->ipv6[0]), peer->ipv6[1]);
}

static __always_inline void read_peer(struct rpc_peer* peer, __u64 transport) {
    bpf_probe_read_kernel(peer, sizeof *peer, (void*)transport + OFFSET_OF(rpc_xprt___nfs, addr));
}

static __always_inline struct call call_on(__u64 client, __u64 transport) {
    struct peer_words peer;
    read_peer((struct rpc_peer*)&peer, transport);
    const __u64 net = (__u64)READ_AT(rpc_xprt___nfs, transport, xprt_net);
    return (struct call){.client = client, .transport = transport, .peer = peer_hash(&peer, net), .half = epoch};
}

static __always_inline __u32 namespace_of(__u64 transport) {
    return READ_AT(rpc_xprt___nfs, transport, xprt_net, ns.inum);
}

static __always_inline void read_operation(char* label, __u64 procedure) {
    if (procedure == TAKING_A_LOCK)
        *(__u32*)label = 'l' | 'o' << 8 | 'c' << 16 | 'k' << 24;
    else
        bpf_probe_read_kernel_str(label, RPC_LABEL_BYTES, READ_AT(rpc_procinfo___nfs, procedure, p_name));
}

static __always_inline struct nfs_row* nfs_row_at(__u64 half, __u32 index) {
    return bpf_map_lookup_elem(&nfs_rows, &(__u32){(half & 1) * NFS_ROWS + index});
}

enum claim { CLAIM_TAKEN, CLAIM_OURS, CLAIM_NEW };

static __always_inline enum claim claim(__u64* place, __u64 key) {
    const __u64 holder = *place ?: __sync_val_compare_and_swap(place, 0, key);
    return !holder ? CLAIM_NEW : holder == key ? CLAIM_OURS : CLAIM_TAKEN;
}

__noinline __u32 nfs_row_within(const struct call* call, __u64 subject, __u64 first, __u64 rows) {
    if (!call)
        return NFS_LAST_ROW;
    // The size is the first detail to go.
    const __u32 variant = first ? (__u16)call->variant : call->variant;
    const __u64 key = nfs_row_key(call, subject, variant);
    for (__u64 probe = 0; probe < MOST_PROBES; probe++) {
        __u64 index = first + ((key + probe) & (rows - 1));
        barrier_var(index);
        if (index >= NFS_LAST_ROW)
            break;
        const enum claim outcome = claim(&nfs_keys[call->half & 1][index], key);
        struct nfs_row* row = outcome == CLAIM_NEW ? nfs_row_at(call->half, index) : NULL;
        if (row) {
            row->subject = subject;
            row->error = variant;
            row->size_shift = variant >> 16;
            row->network_namespace = namespace_of(call->transport);
            read_peer(&row->server, call->transport);
            read_operation(row->operation, call->procedure);
        }
        if (outcome != CLAIM_TAKEN)
            return index;
    }
    return NFS_LAST_ROW;
}

__noinline __u32 find_nfs_row(const struct call* call, __u64 subject) {
    const __u64 party = subject & ~0xffffffffULL;
    __u32 index = NFS_LAST_ROW;
    if (subject != party)
        index = nfs_row_within(call, subject, 0, NFS_FILE_ROWS);
    if (index == NFS_LAST_ROW && party) {
        const bool keeps_file = (subject & BUSY_FILE) || (__u32)subject == NFS_NO_FILE;
        index = nfs_row_within(call, keeps_file ? subject : party, NFS_FILE_ROWS, NFS_PARTY_ROWS);
    }
    if (index == NFS_LAST_ROW)
        index = nfs_row_within(call, 0, NFS_FILE_ROWS + NFS_PARTY_ROWS, NFS_OPERATION_ROWS);
    return index;
}

// Transports over RDMA have no socket, and a socket may be going away.
__noinline __u64 socket_of(__u64 transport) {
    if (!knows_sockets())
        return 0;
    const void* socket = READ_AT(sock_xprt___nfs, transport, inet);
    return (__u64)READ_AT(sock___tcp, socket, sk_user_data) == transport ? (__u64)socket : 0;
}

// Tells a transport from one that had its address before. Before 5.14 they have no number.
static __always_inline __u32 transport_id(__u64 transport) {
    if (HAS(rpc_xprt___nfs, id))
        return READ_AT(rpc_xprt___nfs, transport, id);
    return (__u16)mix(mix(0, transport), (__u64)READ_AT(rpc_xprt___nfs, transport, address_strings[0]));
}

__noinline __u32 find_rpc_row(const struct call* call, __u32 program) {
    enum { DISPLAY_NETID = 5 };
    if (!call)
        return RPC_LAST_ROW;
    const __u64 key = row_key(call->transport, program, call->peer);
    for (__u64 probe = 0; probe < MOST_PROBES; probe++) {
        const __u64 index = (key + probe) & (RPC_LAST_ROW - 1);
        const enum claim outcome = claim(&rpc_keys[call->half & 1][index], key);
        if (outcome == CLAIM_NEW) {
            struct rpc_row* row = &rpc_rows[call->half & 1][index];
            row->transport = call->transport;
            row->transport_id = transport_id(call->transport);
            row->network_namespace = namespace_of(call->transport);
            row->program = program;
            if (knows_sockets())
                row->source_port = READ_AT(sock___tcp, socket_of(call->transport), __sk_common.skc_num);
            read_peer(&row->server, call->transport);
            bpf_probe_read_kernel_str(row->program_name, sizeof row->program_name,
                                      READ_AT(rpc_clnt___nfs, call->client, cl_program, name));
            bpf_probe_read_kernel_str(row->protocol, sizeof row->protocol,
                                      READ_AT(rpc_xprt___nfs, call->transport, address_strings[DISPLAY_NETID]));
        }
        if (outcome != CLAIM_TAKEN)
            return index;
    }
    return RPC_LAST_ROW;
}

static __always_inline struct nfs_row* nfs_row_for(const struct call* call, __u64 subject) {
    const __u64 half = call->half & 1;
    const __u64 key = nfs_row_key(call, subject, call->variant);
    __u64 index = key & (NFS_FILE_ROWS - 1);
    if (nfs_keys[half][index] != key)
        index = find_nfs_row(call, subject);
    return nfs_row_at(half, index);
}

static __always_inline struct rpc_row* rpc_row_for(const struct call* call, __u32 program) {
    const __u64 half = call->half & 1;
    const __u64 key = row_key(call->transport, program, call->peer);
    __u64 index = key & (RPC_LAST_ROW - 1);
    if (rpc_keys[half][index] != key)
        index = find_rpc_row(call, program);
    barrier_var(index);
    return &rpc_rows[half][index < RPC_LAST_ROW ? index : RPC_LAST_ROW];
}
