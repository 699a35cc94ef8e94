// Programs that the agent runs itself, attached to nothing. They read sunrpc's own lists, so requests in flight cost
// nothing while they pass, and one that hung before the agent started is seen too.
// No lock is held: every step checks that it is still on the list that it started on.
#pragma once

#include "io/nfs/holds.bpf.h"

enum { SURVEY_STEPS_A_CALL = 256, MOST_SURVEY_CALLS = 512, MOST_SUBSYSTEMS = 128, MOST_QUEUES = 256, PRIORITIES = 4 };

enum subsystem { SUNRPC, NFS };

// Each one's place in a namespace's table of subsystems.
__u32 subsystem_indexes[2];
struct rpc_socket sockets[RPC_SOCKET_READERS];

// Nested walks, kept here and run as one loop because the kernel allows a program only eight frames.
struct list_walk namespace_walk, nfs_client_walk, client_walk, task_walk;

// From 6.14 on, a call is on its client's list only once it has a slot. Until then it sleeps in a wait queue: its
// transport's, or that of NFSv4's table of slots. A queue has a list for each priority, with the first call of each
// process, and that call has a list of the process's others.
__u64 queues[MOST_QUEUES];
__u64 queue_count;
__u64 queue_lists_begun;
struct list_walk first_call_walk, other_call_walk;

static __always_inline bool advance(struct list_walk* walk) {
    if (!walk->head)
        return false;
    const __u64 previous = walk->node;
    walk->node = read_word(previous);
    if (walk->node == walk->head || read_word(walk->node + sizeof(__u64)) != previous)
        walk->head = 0;
    return walk->head;
}

static __always_inline void start_walk(struct list_walk* walk, __u64 head) {
    walk->head = walk->node = head;
}

// Apart from count_in_flight, because all frames of a program share 512 bytes of stack.
__noinline __u64 subject_in_flight(__u64 task) {
    const bool is_nfs = READ_AT(rpc_task___nfs, task, tk_client, cl_prog) == RPC_PROGRAM_NFS;
    return is_nfs || !watches_whole_host ? kept_subject(task, false) : 0;
}

__noinline int count_in_flight(__u64 task, __u64 subject) {
    if (!knows_calls_in_flight())
        return 0;
    const __u64 client = (__u64)READ_AT(rpc_task___nfs, task, tk_client);
    const __u64 transport = (__u64)(READ_AT(rpc_task___nfs, task, tk_xprt) ?: READ_AT(rpc_clnt___nfs, client, cl_xprt));
    const __u32 program = READ_AT(rpc_clnt___nfs, client, cl_prog);
    const void* request = READ_AT(rpc_task___nfs, task, tk_rqstp);
    const __s64 started = READ_AT(rpc_task___nfs, task, tk_start);
    const __s64 sent = READ_AT(rpc_rqst___nfs, request, rq_xtime);
    const bool has_left = READ_AT(rpc_rqst___nfs, request, rq_ntrans) > 0;
    const bool is_answered = has_left && READ_AT(rpc_rqst___nfs, request, rq_reply_bytes_recvd);
    struct call call = call_on(client, transport);
    call.procedure = (__u64)READ_AT(rpc_task___nfs, task, tk_msg.rpc_proc);
    const __s64 now = bpf_ktime_get_ns();
    // Between two tries, a request that the server has put off costs the connection nothing.
    const bool is_held = holds_open && confirm_hold(task);
    if (!client || subject == NOT_WATCHED || (is_held && !has_left) || !call.procedure || started <= 0 || started > now)
        return 0;

    const __u32 bytes = bytes_asked_for(task);
    call.variant = bytes ? size_variant(bytes) : 0;
    const bool has_row = program == RPC_PROGRAM_NFS && !is_held && (bytes || !is_answered);
    struct nfs_row* row = has_row ? nfs_row_for(&call, subject) : NULL;
    if (row)
        row->in_flight_bytes += bytes;
    // An answered call waits for nobody, though it has not ended.
    if (is_answered)
        return 0;

    const __u64 age = now - (is_held && sent > started && sent <= now ? sent : started);
    struct rpc_row* connection = rpc_row_for(&call, program);
    connection->in_flight++;
    if (age > connection->oldest_ns)
        connection->oldest_ns = age;
    if (!has_left)
        connection->unsent++;
    else if (sent >= started && sent < now && now - sent > connection->oldest_sent_ns)
        connection->oldest_sent_ns = now - sent;

    if (row) {
        row->in_flight++;
        if (age > row->oldest_ns)
            row->oldest_ns = age;
    }
    return 0;
}

__noinline int enter_client(__u64 client) {
    if (!knows_calls_in_flight())
        return 0;
    // An idle connection gets a row as well: its handshake may be the only clean measure of the path.
    const struct call call = call_on(client, (__u64)READ_AT(rpc_clnt___nfs, client, cl_xprt));
    if (READ_AT(rpc_clnt___nfs, client, cl_prog) == RPC_PROGRAM_NFS && socket_of(call.transport))
        find_rpc_row(&call, RPC_PROGRAM_NFS);
    start_walk(&task_walk, client + OFFSET_OF(rpc_clnt___nfs, cl_tasks));
    return 0;
}

// The index is a variable of the module, which BTF does not describe. The right entry owns /proc/net/rpc, or nfsfs.
__noinline __u64 subsystem_state(__u64 net, enum subsystem subsystem, __u64 index) {
    if (!knows_calls_in_flight())
        return 0;
    const __u64 table = (__u64)READ_AT(net___nfs, net, gen);
    if (index >= READ_AT(net_generic___nfs, table, s.len))
        return 0;
    const __u64 state = read_word(table + index * sizeof(__u64));
    const void* directory = NULL;
    if (subsystem == SUNRPC)
        directory = READ_AT(sunrpc_net___nfs, state, proc_net_rpc);
    else if (knows_slot_tables())
        directory = READ_AT(nfs_net___nfs, state, proc_nfsfs);
    if (!directory || READ_AT(proc_dir_entry___nfs, directory, parent) != READ_AT(net___nfs, net, proc_net))
        return 0;
    __u32 name = 0;
    bpf_probe_read_kernel(&name, sizeof name, READ_AT(proc_dir_entry___nfs, directory, name));
    const __u32 wanted = subsystem == SUNRPC ? 'r' | 'p' << 8 | 'c' << 16 : 'n' | 'f' << 8 | 's' << 16 | 'f' << 24;
    return name == wanted ? state : 0;
}

__noinline __u32 find_subsystem(__u64 net, enum subsystem subsystem) {
#pragma nounroll
    for (__u32 index = 1; index < MOST_SUBSYSTEMS; index++) {
        if (subsystem_state(net, subsystem, index))
            return index;
    }
    return 0;
}

// One node of the ring of namespaces is its head and no namespace; subsystem_state finds nothing there.
__noinline int enter_namespace(__u64 net) {
    if (!knows_calls_in_flight())
        return 0;
    const __u64 sunrpc = subsystem_state(net, SUNRPC, subsystem_indexes[SUNRPC]);
    start_walk(&client_walk, sunrpc ? sunrpc + OFFSET_OF(sunrpc_net___nfs, all_clients) : 0);
    if (knows_slot_tables()) {
        const __u64 nfs = subsystem_state(net, NFS, subsystem_indexes[NFS]);
        start_walk(&nfs_client_walk, nfs ? nfs + OFFSET_OF(nfs_net___nfs, nfs_client_list) : 0);
    }
    return 0;
}

// Many calls lead to the same queue. It is walked once, at the end.
__noinline int note_queue(__u64 queue) {
    if (!knows_wait_queues() || !READ_AT(rpc_wait_queue___nfs, queue, qlen))
        return 0;
#pragma nounroll
    for (__u64 place = 0; place < MOST_QUEUES; place++) {
        if (place == *(volatile __u64*)&queue_count) {
            queues[place] = queue;
            queue_count++;
        }
        if (queues[place] == queue)
            break;
    }
    return 0;
}

// Version 4.0 has a table of its own, and later ones have a session's.
__noinline int note_slot_tables(__u64 client) {
    if (!knows_slot_tables())
        return 0;
    const __u64 to_queue = OFFSET_OF(nfs4_slot_table___nfs, slot_tbl_waitq);
    const __u64 session = (__u64)READ_AT(nfs_client___nfs, client, cl_session);
    if (session)
        note_queue(session + OFFSET_OF(nfs4_session___nfs, fc_slot_table) + to_queue);
    else if (HAS(nfs_client___nfs, cl_slot_tbl))
        note_queue((__u64)READ_AT(nfs_client___nfs, client, cl_slot_tbl) + to_queue);
    return 0;
}

// What a step of the survey gives, unless it is the address of a call.
enum { STEP_IS_LAST, STEP_FOUND_NO_CALL };

static __always_inline __u64 listed_call(void) {
    const __u64 task = task_walk.node - OFFSET_OF(rpc_task___nfs, tk_task);
    const __u64 client = client_walk.node - OFFSET_OF(rpc_clnt___nfs, cl_clients);
    if ((__u64)READ_AT(rpc_task___nfs, task, tk_client) != client) {
        start_walk(&task_walk, 0);
        return STEP_FOUND_NO_CALL;
    }
    // Calls wait for a transport's slots only while others, which are listed, hold them.
    if (knows_wait_queues())
        note_queue((__u64)READ_AT(rpc_task___nfs, task, tk_xprt) + OFFSET_OF(rpc_xprt___nfs, backlog));
    return task;
}

__noinline __u64 step_through_queues(void) {
    if (!knows_calls_in_flight() || !knows_wait_queues())
        return STEP_IS_LAST;
    __u64 task;
    if (advance(&other_call_walk)) {
        task = other_call_walk.node - OFFSET_OF(rpc_task___nfs, u.tk_wait.links);
    } else if (advance(&first_call_walk)) {
        task = first_call_walk.node - OFFSET_OF(rpc_task___nfs, u.tk_wait.list);
        start_walk(&other_call_walk, task + OFFSET_OF(rpc_task___nfs, u.tk_wait.links));
    } else if (queue_lists_begun < queue_count * PRIORITIES) {
        const __u64 list = queue_lists_begun++;
        start_walk(&first_call_walk, queues[list / PRIORITIES % MOST_QUEUES] + OFFSET_OF(rpc_wait_queue___nfs, tasks) +
                                         list % PRIORITIES * 2 * sizeof(__u64));
        return STEP_FOUND_NO_CALL;
    } else {
        return STEP_IS_LAST;
    }
    // One that is on its client's list has been counted there.
    const __u64 node = task + OFFSET_OF(rpc_task___nfs, tk_task);
    return read_word(node) == node ? task : STEP_FOUND_NO_CALL;
}

__noinline __u64 survey_one_step(void) {
    if (!knows_calls_in_flight())
        return STEP_IS_LAST;
    if (advance(&task_walk))
        return listed_call();
    if (advance(&client_walk))
        enter_client(client_walk.node - OFFSET_OF(rpc_clnt___nfs, cl_clients));
    else if (knows_slot_tables() && advance(&nfs_client_walk))
        note_slot_tables(nfs_client_walk.node - OFFSET_OF(nfs_client___nfs, cl_share_link));
    else if (advance(&namespace_walk))
        enter_namespace(namespace_walk.node - OFFSET_OF(net___nfs, list));
    else
        return step_through_queues();
    return STEP_FOUND_NO_CALL;
}

// Returns whether to go on.
__noinline int survey_some_steps(void) {
#pragma nounroll
    for (int step = 0; step < SURVEY_STEPS_A_CALL; step++) {
        const __u64 task = survey_one_step();
        if (task == STEP_IS_LAST)
            return false;
        if (task != STEP_FOUND_NO_CALL)
            count_in_flight(task, subject_in_flight(task));
    }
    return true;
}

static __always_inline __u64 own_namespace(void) {
    return (__u64)READ_AT(task_struct___nfs, bpf_get_current_task(), nsproxy, net_ns);
}

// Runs once, before any survey. Returns the set of nfs_detail that this kernel keeps from the probe.
SEC("raw_tp")
int prepare(void* context) {
    if (knows_calls_in_flight()) {
        subsystem_indexes[SUNRPC] = find_subsystem(own_namespace(), SUNRPC);
        subsystem_indexes[NFS] = find_subsystem(own_namespace(), NFS);
    }
    if (!subsystem_indexes[SUNRPC])
        return lost_details() | NFS_DETAIL_IN_FLIGHT;
    const bool has_version_4 = has_nfs && bpf_core_type_exists(struct nfs4_session___nfs);
    const bool sees_waiting = knows_wait_queues() && (!has_version_4 || subsystem_indexes[NFS]);
    return lost_details() | (sees_waiting ? 0 : NFS_DETAIL_WAITING);
}

SEC("raw_tp")
int survey(void* context) {
    if (knows_calls_in_flight() && subsystem_indexes[SUNRPC]) {
        const __u64 net = own_namespace();
        start_walk(&namespace_walk, net + OFFSET_OF(net___nfs, list));
        task_walk.head = first_call_walk.head = other_call_walk.head = 0;
        queue_count = queue_lists_begun = 0;
        enter_namespace(net);
#pragma nounroll
        for (int call = 0; call < MOST_SURVEY_CALLS && survey_some_steps(); call++) {
        }
    }
    if (holds_open)
        survey_holds();
    return 0;
}

static __always_inline void read_tcp(struct rpc_socket* out, __u64 transport, __u64 tcp) {
    read_tcp_state(out, tcp);
    // Five minutes at the slowest clock that a kernel has.
    out->is_young = bpf_jiffies64() - READ_AT(rpc_xprt___nfs, transport, stat.connect_start) < 300 * 100;
    out->reply_arriving = is_drained(tcp) && READ_AT(sock_xprt___nfs, transport, recv.len);
}

// Arguments: the transport's address and id as a row gave them, and the place in `sockets` for the answer.
SEC("raw_tp")
int read_socket(struct bpf_raw_tracepoint_args* context) {
    enum { XPRT_IS_CONNECTED = 1 << 1, PROTOCOL_TCP = 6 };
    const __u64 transport = context->args[0];
    struct rpc_socket* out = &sockets[context->args[2] % RPC_SOCKET_READERS];
    *out = (struct rpc_socket){};
    if (transport_id(transport) != context->args[1])
        return 0;
    out->exists = true;
    out->connected = (READ_AT(rpc_xprt___nfs, transport, state) & XPRT_IS_CONNECTED) != 0;
    out->connects = READ_AT(rpc_xprt___nfs, transport, stat.connect_count);
    const __u64 socket = socket_of(transport);
    if (out->connected && knows_tcp() && READ_AT(sock___tcp, socket, sk_protocol) == PROTOCOL_TCP)
        read_tcp(out, transport, socket);
    return 0;
}
