// Requests that wait while no call of theirs is on its way: the server has said "try later", or a lock is taken.
//
// The client retries either by restarting the same task, or with a new call from the same thread. A hold joins those
// tries into one wait. While there is no hold, all this costs a request one look at `holds_open`.
#pragma once

#include "io/nfs/rows.bpf.h"

#include <bpf/bpf_endian.h>

enum {
    HOLDS = 1024,
    HOLD_PROBES = 4,
    PF_IS_EXITING = 4,

    NFS3_JUKEBOX = 528,
    NFS4_DELAY = 10008,
    NFS4_DENIED = 10010,
    NFS4_GRACE = 10013,
    NFS4_STALE_CLIENT = 10022,
    NFS4_STALE_STATE = 10023,
    NFS4_FILE_OPEN = 10046,
    NFS4_BAD_SESSION = 10052,
    NFS4_DEAD_SESSION = 10078,

    NLM_DENIED = 1,
    NLM_BLOCKED = 3,
    NLM_GRACE = 4,
};

#define MILLISECOND 1000000LL

struct hold holds[HOLDS];
__u64 holds_open;

// The thread that began each call which is no read or write.
struct checked_pair callers[1 << SLOT_BITS];

static __always_inline void keep_caller(__u64 task, __u64 thread) {
    callers[slot_index(task)] = (struct checked_pair){task ^ thread, thread};
}

__noinline __u32 bytes_asked_for(__u64 task) {
    if (!is_data_request(task, READ_AT(rpc_task___nfs, task, tk_calldata),
                         READ_AT(rpc_task___nfs, task, tk_msg.rpc_argp)))
        return 0;
    return READ_AT(nfs_pgio_header___nfs, task - OFFSET_OF(nfs_pgio_header___nfs, task), args.count);
}

static __always_inline __u64 caller_of(__u64 task) {
    const struct checked_pair* caller = &callers[slot_index(task)];
    const __u64 thread = caller->value;
    return (caller->check ^ thread) == task && !bytes_asked_for(task) ? thread : 0;
}

// Gives HOLDS if there is none, or no room for a new one.
__noinline __u32 hold_index(__u64 whose, __u64 request, bool may_open) {
    const __u64 key = mix(mix(0, whose), request) | 1ULL << 63;
    for (__u64 probe = 0; probe < HOLD_PROBES; probe++) {
        if (holds[(key + probe) % HOLDS].key == key)
            return (key + probe) % HOLDS;
    }
    for (__u64 probe = 0; may_open && probe < HOLD_PROBES; probe++) {
        if (claim(&holds[(key + probe) % HOLDS].key, key) == CLAIM_NEW) {
            __sync_fetch_and_add(&holds_open, 1);
            return (key + probe) % HOLDS;
        }
    }
    return HOLDS;
}

static __always_inline struct hold* hold_at(__u64 index) {
    barrier_var(index);
    return index < HOLDS ? &holds[index] : NULL;
}

// A hold counts from the moment when `began_ns` is set, so that is written last and cleared first.
static __always_inline void release(struct hold* hold) {
    if (__sync_lock_test_and_set(&hold->began_ns, 0)) {
        *(volatile __u64*)&hold->key = 0;
        __sync_fetch_and_sub(&holds_open, 1);
    }
}

// A thread that has given up must not pass its wait on to a request for another file.
__noinline __u64 request_of(__u64 task) {
    return mix((__u64)READ_AT(rpc_task___nfs, task, tk_msg.rpc_proc), caller_of(task) ? inode_asked_about(task) : 0);
}

static __always_inline struct hold* lock_hold_of(__u64 thread) {
    return thread && holds_open ? hold_at(hold_index(thread, TAKING_A_LOCK, false)) : NULL;
}

static __always_inline bool is_try_later(__u32 error) {
    return error == NFS3_JUKEBOX || error == NFS4_DELAY || error == NFS4_GRACE || error == NFS4_FILE_OPEN;
}

// Not every call is tried again after these, so only a task that is still listed counts as waiting.
static __always_inline bool is_lost_state(__u32 error) {
    return error == NFS4_STALE_CLIENT || error == NFS4_STALE_STATE || error == NFS4_BAD_SESSION ||
           error == NFS4_DEAD_SESSION;
}

static __always_inline __u32 answer_of_lockd(const void* result) {
    if (HAS(lockd_res___nfs, status))
        return bpf_ntohl(READ_AT(lockd_res___nfs, result, status));
    return HAS(nlm_res___nfs, status) ? bpf_ntohl(READ_AT(nlm_res___nfs, result, status)) : 0;
}

__noinline int note_answer_about_lock(__u64 task, __u64 thread) {
    struct hold* hold = lock_hold_of(thread);
    if (!hold)
        return 0;
    const int status = READ_AT(rpc_task___nfs, task, tk_status);
    __u32 answer = status == -NFS4_DENIED ? NLM_DENIED : 0;
    if (!status && knows_answers_of_lockd() && READ_AT(rpc_task___nfs, task, tk_client, cl_prog) == RPC_PROGRAM_LOCKD)
        answer = answer_of_lockd(READ_AT(rpc_task___nfs, task, tk_msg.rpc_resp));
    hold->tried_ns = 0;
    hold->variant = answer == NLM_GRACE                             ? NFS_LOCKD_IN_GRACE
                    : answer == NLM_DENIED || answer == NLM_BLOCKED ? NFS_WAITS_FOR_LOCK
                                                                    : 0;
    return 0;
}

// For a call that has ended. Gives zero if it is no try of a held request. Otherwise it gives the latency to count: the
// round trip for a try that was refused, and the whole wait for the last one.
__noinline __u64 follow_hold(__u64 task, __u64 subject, __u64 total_ns, __u64 round_trip_ns) {
    const __u64 thread = caller_of(task);
    note_answer_about_lock(task, thread);
    const __u32 error = -READ_AT(rpc_task___nfs, task, tk_status);
    const bool is_refused = is_try_later(error) || is_lost_state(error);
    const __u64 procedure = (__u64)READ_AT(rpc_task___nfs, task, tk_msg.rpc_proc);
    struct hold* hold = hold_at(hold_index(thread ?: task, request_of(task), is_refused));
    if (!hold)
        return 0;
    const __s64 now = bpf_ktime_get_ns();
    const __s64 began = hold->began_ns ?: now - total_ns;
    if (!is_refused) {
        release(hold);
        return now - began;
    }
    const __u32 bytes = bytes_asked_for(task);
    hold->subject = subject;
    hold->client = (__u64)READ_AT(rpc_task___nfs, task, tk_client);
    hold->transport = (__u64)READ_AT(rpc_task___nfs, task, tk_rqstp, rq_xprt);
    hold->procedure = procedure;
    hold->thread = is_try_later(error) ? thread : 0;
    hold->thread_start = READ_AT(task_struct___nfs, thread, start_time);
    hold->lock = 0;
    hold->tried_ns = now;
    hold->variant = error | (bytes ? size_variant(bytes) : 0);
    hold->is_listed = false;
    *(volatile __s64*)&hold->began_ns = began;
    return round_trip_ns ?: 1;
}

__noinline int begin_taking_lock(__u64 file, __u64 lock) {
    if (!has_nfs || !knows_locks() || !current_is_watched())
        return 0;
    const __u64 thread = bpf_get_current_task();
    struct viewer viewer = {};
    view_from_current(&viewer);
    const __u64 subject = subject_of(&viewer, (__u64)READ_AT(file___nfs, file, f_path.dentry),
                                     mount_of(READ_AT(file___nfs, file, f_path.mnt)));
    struct hold* hold = hold_at(hold_index(thread, TAKING_A_LOCK, true));
    if (!hold)
        return 0;
    hold->subject = subject;
    hold->client = (__u64)READ_AT(nfs_server___nfs, READ_AT(file___nfs, file, f_inode, i_sb, s_fs_info), client);
    hold->transport = (__u64)READ_AT(rpc_clnt___nfs, hold->client, cl_xprt);
    hold->procedure = TAKING_A_LOCK;
    hold->lock = lock;
    hold->tried_ns = 0;
    hold->variant = 0;
    *(volatile __s64*)&hold->began_ns = bpf_ktime_get_ns();
    return 0;
}

// For a task that the survey has met. Returns whether it is a try of a held request.
__noinline int confirm_hold(__u64 task) {
    struct hold* hold = hold_at(hold_index(caller_of(task) ?: task, request_of(task), false));
    if (hold)
        hold->is_listed = true;
    return hold != NULL;
}

// Another process of this host holds the lock.
static __always_inline bool is_blocked_here(__u64 lock) {
    if (HAS(file_lock___core, c.flc_blocker))
        return READ_AT(file_lock___core, lock, c.flc_blocker);
    return HAS(file_lock___nfs, fl_blocker) && READ_AT(file_lock___nfs, lock, fl_blocker);
}

// Version 3 pauses for 5 s. Version 4 doubles its pause, up to 15 s. Timers may be an eighth late.
static __always_inline __s64 longest_pause_ns(const struct hold* hold) {
    if ((__u16)hold->variant == NFS3_JUKEBOX)
        return 6500 * MILLISECOND;
    const __u64 waited = hold->tried_ns - hold->began_ns;
    return waited < 13000 * MILLISECOND ? waited + waited / 4 + 1500 * MILLISECOND : 18000 * MILLISECOND;
}

static __always_inline bool may_try_again(const struct hold* hold, __s64 now) {
    const bool is_awaited = hold->thread &&
                            READ_AT(task_struct___nfs, hold->thread, start_time) == hold->thread_start &&
                            !(READ_AT(task_struct___nfs, hold->thread, flags) & PF_IS_EXITING);
    // A refusal may have come after the survey passed the task's list.
    return hold->is_listed || now - hold->tried_ns < (is_awaited ? longest_pause_ns(hold) : 100 * MILLISECOND);
}

__noinline int survey_hold(__u32 index) {
    struct hold* hold = hold_at(index);
    __s64 since = hold ? hold->began_ns : 0;
    if (!hold || !since)
        return 0;
    const __s64 now = bpf_ktime_get_ns();
    struct call call = call_on(hold->client, hold->transport);
    call.procedure = hold->procedure;
    call.variant = hold->variant;
    if (!hold->lock) {
        if (!may_try_again(hold, now)) {
            release(hold);
            return 0;
        }
        hold->is_listed = false;
    } else if (hold->tried_ns) {
        // It waits for lockd, and not for the lock.
        since = hold->tried_ns;
        call.variant = 0;
    } else if (is_blocked_here(hold->lock)) {
        call.variant = NFS_WAITS_FOR_LOCK;
    } else if (!call.variant) {
        return 0;
    }
    struct nfs_row* row = since && since <= now ? nfs_row_for(&call, hold->subject) : NULL;
    if (row) {
        row->in_flight++;
        if (now - since > row->oldest_ns)
            row->oldest_ns = now - since;
    }
    return 0;
}

__noinline int survey_holds(void) {
#pragma nounroll
    for (__u32 index = 0; index < HOLDS; index++)
        survey_hold(index);
    return 0;
}
