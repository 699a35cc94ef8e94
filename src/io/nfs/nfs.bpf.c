// Times every call of the kernel's RPC client, and sums NFS requests by owner and file. Observes only.
//
// A read or write passes three tracepoints: nfs_initiate_* finds its subject, rpc_task_begin lets it by, and
// rpc_stats_latency, which fires exactly where /proc/self/mountstats counts, adds it up.
#include "bpf/standby.bpf.h"
#include "io/nfs/holds.bpf.h"
#include "io/nfs/rows.bpf.h"
#include "io/nfs/subjects.bpf.h"
#include "io/nfs/survey.bpf.h"

enum { RECENT_SUBJECTS = 4096, SLOW_EVENTS_AN_OCTAVE = 32 };

// The agent changes it on a reload.
__u64 slow_request_ns;

// Slow requests reported in this epoch, by the octave of their latency, so that the slowest always find room.
__u32 slow_reported[64];

struct checked_pair recent_subjects[RECENT_SUBJECTS];

// Set in each epoch in which a read or a write was for a server on this host that offers LOCALIO. The agent clears it.
__u32 saw_local_io;

// Such a transfer is handed straight to the server's file system, and never becomes a call.
__noinline int note_local_io(__u64 header) {
    if (!has_nfs || !HAS(nfs_client___nfs, cl_uuid.net))
        return 0;
    const void* server = READ_AT(nfs_pgio_header___nfs, header, inode, i_sb, s_fs_info);
    const void* client =
        READ_AT(nfs_pgio_header___nfs, header, ds_clp) ?: READ_AT(nfs_server___nfs, server, nfs_client);
    if (READ_AT(nfs_client___nfs, client, cl_uuid.net))
        saw_local_io = true;
    return 0;
}

static __always_inline void begin_transfer(const struct nfs_pgio_header___nfs* header, bool is_writeback) {
    const struct task_struct___nfs* current = current_task();
    const struct nfs_open_context___nfs* context = header->args.context;
    const __u64 task = address_of(header) + OFFSET_OF(nfs_pgio_header___nfs, task);

    // All that decides the subject, cheaply. With the epoch in it, a renamed directory shows within a second.
    __u64 situation = mix(mix(0, address_of(context)), (__u64)context->dentry->d_name.hash << 32 | epoch);
    const bool for_another = is_writeback || (current->flags & PF_KTHREAD);
    if (for_another) {
        situation = mix(mix(situation, address_of(header->args.lock_context->lockowner)), users_version);
        situation = mix(situation, header->cred->fsuid.val);
    } else {
        situation = mix(situation, current->start_time + (current->self_exec_id << 48));
        situation = mix(situation, CGROUPS_STAMP_BY(LOAD, current) + ((__u64)current->real_cred->euid.val << 32));
    }

    struct checked_pair* recent = &recent_subjects[situation % RECENT_SUBJECTS];
    __u64 subject = recent->value;
    if ((recent->check ^ subject) != situation) {
        subject = for_another ? identify_request(task | 1, NULL, is_writeback ? AT_WRITEBACK : AT_ITS_START)
                              : identify_own_request(task | 1);
        if (subject != NOT_WATCHED)
            note_local_io(address_of(header));
        // A file that found no room may earn it with its next requests.
        if ((__u32)subject) {
            recent->value = subject;
            recent->check = situation ^ subject;
        }
    }
    keep_subject(task, subject);
}

PROGRAM_WITH_STANDBYS(begin_read, "tp_btf/nfs_initiate_read") {
    const struct nfs_pgio_header___nfs* header = ARGUMENT(arguments, 0, const struct nfs_pgio_header___nfs*);
    if (header)
        begin_transfer(header, false);
}

PROGRAM_WITH_STANDBYS(begin_write, "tp_btf/nfs_initiate_write") {
    const struct nfs_pgio_header___nfs* header = ARGUMENT(arguments, 0, const struct nfs_pgio_header___nfs*);
    if (header)
        begin_transfer(header, !header->dreq);
}

PROGRAM_WITH_STANDBYS(begin_call, "tp_btf/rpc_task_begin") {
    const struct rpc_task___nfs* call = ARGUMENT(arguments, 0, const struct rpc_task___nfs*);
    if (!call)
        return;
    const __u64 task = address_of(call);
    if (is_data_request(task, call->tk_calldata, call->tk_msg.rpc_argp))
        return;
    const __u64 thread = bpf_get_current_task();
    const __u32 program = call->tk_client->cl_prog;
    keep_caller(task, thread);
    if (program == RPC_PROGRAM_NFS) {
        const bool by_worker = current_task()->flags & PF_KTHREAD;
        keep_subject(task, by_worker ? identify_request(task, NULL, AT_ITS_START) : identify_own_request(task));
    } else {
        keep_subject(task, current_is_watched() ? 0 : NOT_WATCHED);
        struct hold* locking = program == RPC_PROGRAM_LOCKD ? lock_hold_of(thread) : NULL;
        if (locking)
            locking->tried_ns = bpf_ktime_get_ns();
    }
}

static __always_inline void note_writer(const struct inode___nfs* inode) {
    const struct task_struct___nfs* current = current_task();
    if (!current_is_watched() || (current->flags & PF_KTHREAD))
        return;
    struct viewer viewer = {};
    view_from_current(&viewer);
    remember_user(address_of(inode), address_of(current->files), &viewer);
    remember_user(address_of(inode), current->cred->fsuid.val, &viewer);
}

// Once for each buffered write(), and never for a direct one.
SEC("fentry/nfs_start_io_write")
int dirty_by_write(void* arguments) {
    const struct inode___nfs* inode = ARGUMENT(arguments, 0, const struct inode___nfs*);
    if (inode)
        note_writer(inode);
    return 0;
}

SEC("fentry/nfs_vm_page_mkwrite")
int dirty_by_mapping(void* arguments) {
    const struct vm_fault___nfs* fault = ARGUMENT(arguments, 0, const struct vm_fault___nfs*);
    if (fault)
        note_writer(fault->vma->vm_file->f_inode);
    return 0;
}

// NAME(file, command, lock) returns once the lock is granted or refused.
#define FOLLOW_LOCKS_THROUGH(name)                                                                               \
    SEC("fentry/" #name) int enter_##name(void* arguments) {                                                     \
        begin_taking_lock(address_of(ARGUMENT(arguments, 0, void*)), address_of(ARGUMENT(arguments, 2, void*))); \
        return 0;                                                                                                \
    }                                                                                                            \
    SEC("fexit/" #name) int leave_##name(void* arguments) {                                                      \
        struct hold* hold = lock_hold_of(bpf_get_current_task());                                                \
        if (hold)                                                                                                \
            release(hold);                                                                                       \
        return 0;                                                                                                \
    }

FOLLOW_LOCKS_THROUGH(nfs_lock)
FOLLOW_LOCKS_THROUGH(nfs_flock)

__noinline int report_slow(__u64 task, __u64 subject, __u64 total_ns, __u64 round_trip_ns, __u64 bytes) {
    __u32 octave = 0;
    for (__u32 shift = 32; shift; shift /= 2)
        octave += total_ns >> (octave + shift) ? shift : 0;
    if (__sync_fetch_and_add(&slow_reported[octave & 63], 1) >= SLOW_EVENTS_AN_OCTAVE)
        return 0;
    struct nfs_slow_event event = {.kind = NFS_EVENT_SLOW,
                                   .status = READ_AT(rpc_task___nfs, task, tk_status),
                                   .subject = subject,
                                   .ended_ns = bpf_ktime_get_ns(),
                                   .total_ns = total_ns,
                                   .round_trip_ns = round_trip_ns,
                                   .bytes = bytes};
    const __u64 transport = (__u64)READ_AT(rpc_task___nfs, task, tk_rqstp, rq_xprt);
    event.network_namespace = namespace_of(transport);
    read_peer(&event.server, transport);
    read_operation(event.operation, (__u64)READ_AT(rpc_task___nfs, task, tk_msg.rpc_proc));
    bpf_ringbuf_output(&events, &event, sizeof event, BPF_RB_NO_WAKEUP);
    return 0;
}

#define ADD(counter, amount) ((void)__sync_fetch_and_add(&(counter), amount))

// A worker may end two calls of one address in a row, but hardly two of one latency.
PROGRAM_WITH_STANDBYS_BY(end_call, "tp_btf/rpc_stats_latency", 3) {
    const struct rpc_task___nfs* ended = ARGUMENT(arguments, 0, const struct rpc_task___nfs*);
    const __u64 round_trip_ns = ARGUMENT(arguments, 2, __u64);
    __u64 total_ns = ARGUMENT(arguments, 3, __u64);
    if (!ended)
        return;
    const __u64 task = address_of(ended);
    const __u64 subject = kept_subject(task, true);
    if (subject == NOT_WATCHED)
        return;

    const struct rpc_rqst___nfs* request = ended->tk_rqstp;
    const struct rpc_xprt___nfs* transport = request->rq_xprt;
    const struct rpc_clnt___nfs* client = ended->tk_client;
    struct call call = {address_of(client), address_of(transport), address_of(ended->tk_msg.rpc_proc),
                        peer_hash((const void*)&transport->addr, address_of(transport->xprt_net)), epoch};
    const __u32 program = client->cl_prog;
    const __u64 sent = request->rq_xmit_bytes_sent;
    const __u64 received = request->rq_reply_bytes_recvd;
    const int retransmits = request->rq_ntrans - 1;

    const int status = ended->tk_status;
    __u64 held_ns = 0;
    if (holds_open || status <= -NFS3_JUKEBOX) {
        const __u64 latency_ns = follow_hold(task, subject, total_ns, round_trip_ns);
        if (latency_ns) {
            total_ns = latency_ns;
            held_ns = latency_ns > round_trip_ns ? latency_ns - round_trip_ns : 0;
        }
    }

    struct rpc_row* connection = rpc_row_for(&call, program);
    if (received) {
        ADD(connection->answered, 1);
        ADD(connection->total_ns, total_ns - held_ns);
        ADD(connection->round_trip_ns, round_trip_ns);
        ADD(connection->sent_bytes, sent);
        ADD(connection->received_bytes, received);
        if (round_trip_ns <= connection->least_round_trip_ns - 1)
            connection->least_round_trip_ns = round_trip_ns;
    } else {
        ADD(connection->unanswered, 1);
    }
    if (retransmits > 0 || !received) {
        ADD(connection->retransmits, retransmits > 0 ? retransmits : 0);
        ADD(connection->timeouts, ended->tk_timeouts);
    }
    if (program != RPC_PROGRAM_NFS)
        return;

    __u32 bytes = 0;
    if (status < 0) {
        const __u32 asked = bytes_asked_for(task);
        call.variant = (__u16)-status | (asked ? size_variant(asked) : 0);
    } else if (is_data_request(task, ended->tk_calldata, ended->tk_msg.rpc_argp)) {
        bytes = READ_AT(nfs_pgio_header___nfs, task - OFFSET_OF(nfs_pgio_header___nfs, task), res.count);
        call.variant = size_variant(bytes);
    }

    struct nfs_row* row = nfs_row_for(&call, subject);
    if (!row)
        return;
    __u64 bucket = (__u64)latency_bucket(total_ns) - NFS_FIRST_BUCKET;
    barrier_var(bucket);
    ADD(row->latency[bucket < NFS_BUCKETS ? bucket : 0], 1);
    ADD(row->bytes, bytes);
    ADD(row->total_ns, total_ns);
    ADD(row->wire_sent_bytes, sent);
    if (received) {
        ADD(row->round_trip_ns, round_trip_ns);
        ADD(row->wire_received_bytes, received);
        if (held_ns)
            ADD(row->held_ns, held_ns);
    } else {
        ADD(row->unanswered, 1);
        ADD(row->unanswered_ns, total_ns);
    }
    if (retransmits > 0)
        ADD(row->retransmits, retransmits);
    if (total_ns >= slow_request_ns)
        report_slow(task, subject, total_ns, received ? round_trip_ns : 0, bytes);
}

char LICENSE[] SEC("license") = "GPL";
