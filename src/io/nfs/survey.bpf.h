// Programs that the agent runs itself, attached to nothing. They read sunrpc's own lists, so requests in flight cost
// nothing while they pass, and one that hung before the agent started is seen too.
// No lock is held: every step checks that it is still on the list that it started on.
#pragma once

#include "io/nfs/rows.bpf.h"

enum { MOST_SURVEY_STEPS = 131072, MOST_SUBSYSTEMS = 128 };

// sunrpc's place in each namespace's table of subsystems.
__u32 sunrpc_index;
struct rpc_socket sockets[RPC_SOCKET_READERS];

// Three nested walks, kept here and run as one loop because the kernel allows a program only eight frames.
struct list_walk namespace_walk, client_walk, task_walk;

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

static __always_inline struct call call_on(__u64 client, __u64 transport) {
    struct peer_words peer;
    read_peer((struct rpc_peer*)&peer, transport);
    return (struct call){.client = client, .transport = transport, .peer = peer_hash(&peer), .half = epoch};
}

// Apart from count_in_flight, because all frames of a program share 512 bytes of stack.
__noinline __u64 subject_in_flight(__u64 client, __u64 task) {
    if ((__u64)READ_AT(rpc_task___nfs, task, tk_client) != client) {
        start_walk(&task_walk, 0);
        return NOT_WATCHED;
    }
    const bool is_nfs = READ_AT(rpc_clnt___nfs, client, cl_prog) == RPC_PROGRAM_NFS;
    return is_nfs || !watches_whole_host ? kept_subject(task, false) : 0;
}

__noinline __u32 bytes_asked_for(__u64 task) {
    if (!is_data_request(task, READ_AT(rpc_task___nfs, task, tk_calldata),
                         READ_AT(rpc_task___nfs, task, tk_msg.rpc_argp)))
        return 0;
    return READ_AT(nfs_pgio_header___nfs, task - OFFSET_OF(nfs_pgio_header___nfs, task), args.count);
}

__noinline int count_in_flight(__u64 client, __u64 task, __u64 subject) {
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
    if (subject == NOT_WATCHED || is_answered || !call.procedure || started <= 0 || started > now)
        return 0;

    const __u64 age = now - started;
    struct rpc_row* connection = rpc_row_for(&call, program);
    connection->in_flight++;
    if (age > connection->oldest_ns)
        connection->oldest_ns = age;
    if (!has_left)
        connection->unsent++;
    else if (sent >= started && sent < now && now - sent > connection->oldest_sent_ns)
        connection->oldest_sent_ns = now - sent;

    if (program == RPC_PROGRAM_NFS) {
        struct nfs_row* row = nfs_row_for(&call, subject);
        row->in_flight++;
        row->in_flight_bytes += bytes_asked_for(task);
        if (age > row->oldest_ns)
            row->oldest_ns = age;
    }
    return 0;
}

__noinline int enter_client(__u64 client) {
    // An idle connection gets a row as well: its handshake may be the only clean measure of the path.
    const struct call call = call_on(client, (__u64)READ_AT(rpc_clnt___nfs, client, cl_xprt));
    if (READ_AT(rpc_clnt___nfs, client, cl_prog) == RPC_PROGRAM_NFS && socket_of(call.transport))
        find_rpc_row(&call, RPC_PROGRAM_NFS);
    start_walk(&task_walk, client + OFFSET_OF(rpc_clnt___nfs, cl_tasks));
    return 0;
}

// The index is a variable of the module, which BTF does not describe. The right entry owns /proc/net/rpc.
__noinline __u64 sunrpc_state(__u64 net, __u64 index) {
    const __u64 table = (__u64)READ_AT(net___nfs, net, gen);
    if (index >= READ_AT(net_generic___nfs, table, s.len))
        return 0;
    const __u64 state = read_word(table + index * sizeof(__u64));
    const void* directory = READ_AT(sunrpc_net___nfs, state, proc_net_rpc);
    if (!directory || READ_AT(proc_dir_entry___nfs, directory, parent) != READ_AT(net___nfs, net, proc_net))
        return 0;
    char name[4];
    bpf_probe_read_kernel(name, sizeof name, READ_AT(proc_dir_entry___nfs, directory, name));
    return name[0] == 'r' && name[1] == 'p' && name[2] == 'c' && !name[3] ? state : 0;
}

static long try_subsystem(__u32 index, __u64* net) {
    if (!sunrpc_state(*net, index))
        return 0;
    sunrpc_index = index;
    return 1;
}

// One node of the ring of namespaces is its head and no namespace; sunrpc_state finds nothing there.
static __always_inline void enter_namespace(__u64 net) {
    const __u64 state = sunrpc_state(net, sunrpc_index);
    start_walk(&client_walk, state ? state + OFFSET_OF(sunrpc_net___nfs, all_clients) : 0);
}

static long survey_one_step(__u32 step, void* unused) {
    if (advance(&task_walk)) {
        const __u64 client = client_walk.node - OFFSET_OF(rpc_clnt___nfs, cl_clients);
        const __u64 task = task_walk.node - OFFSET_OF(rpc_task___nfs, tk_task);
        count_in_flight(client, task, subject_in_flight(client, task));
    } else if (advance(&client_walk)) {
        enter_client(client_walk.node - OFFSET_OF(rpc_clnt___nfs, cl_clients));
    } else if (advance(&namespace_walk)) {
        enter_namespace(namespace_walk.node - OFFSET_OF(net___nfs, list));
    } else {
        return 1;
    }
    return 0;
}

// Returns whether it found sunrpc's lists.
SEC("raw_tp")
int survey(void* context) {
    __u64 net = (__u64)READ_AT(task_struct___nfs, bpf_get_current_task(), nsproxy, net_ns);
    if (!sunrpc_index)
        bpf_loop(MOST_SUBSYSTEMS, try_subsystem, &net, 0);
    if (!sunrpc_index)
        return false;
    start_walk(&namespace_walk, net + OFFSET_OF(net___nfs, list));
    start_walk(&task_walk, 0);
    enter_namespace(net);
    bpf_loop(MOST_SURVEY_STEPS, survey_one_step, NULL, 0);
    return true;
}

static __always_inline void read_tcp(struct rpc_socket* out, __u64 transport, __u64 tcp) {
    const __u32 acknowledged = READ_AT(tcp_sock___nfs, tcp, snd_una);
    const __u32 sent = READ_AT(tcp_sock___nfs, tcp, snd_nxt);
    const __u32 written = READ_AT(tcp_sock___nfs, tcp, write_seq);
    const bool is_drained = READ_AT(tcp_sock___nfs, tcp, rcv_nxt) == READ_AT(tcp_sock___nfs, tcp, copied_seq);

    // Five minutes at the slowest clock that a kernel has.
    out->is_young = bpf_jiffies64() - READ_AT(rpc_xprt___nfs, transport, stat.connect_start) < 300 * 100;
    out->is_tcp = true;
    out->source_port = READ_AT(sock___nfs, tcp, __sk_common.skc_num);
    out->least_rtt_us = READ_AT(tcp_sock___nfs, tcp, rtt_min.s[0].v);
    out->smoothed_rtt_us = READ_AT(tcp_sock___nfs, tcp, srtt_us) >> 3;
    out->segment_bytes = READ_AT(tcp_sock___nfs, tcp, mss_cache);
    out->segments_out = READ_AT(tcp_sock___nfs, tcp, data_segs_out);
    out->segments_in = READ_AT(tcp_sock___nfs, tcp, data_segs_in);
    out->retransmitted = READ_AT(tcp_sock___nfs, tcp, total_retrans);
    out->retransmitted_needlessly = READ_AT(tcp_sock___nfs, tcp, dsack_dups);
    out->out_of_order = READ_AT(tcp_sock___nfs, tcp, rcv_ooopack);
    out->timeouts_in_a_row = READ_AT(inet_connection_sock___nfs, tcp, icsk_retransmits);
    out->unacknowledged_bytes = written - acknowledged;
    out->window_full =
        written != sent && sent - acknowledged + out->segment_bytes > READ_AT(tcp_sock___nfs, tcp, snd_wnd);
    out->has_hole = READ_AT(tcp_sock___nfs, tcp, out_of_order_queue.rb_node) != NULL;
    out->reply_arriving = is_drained && READ_AT(sock_xprt___nfs, transport, recv.len);
}

// Arguments: the transport's address and id as a row gave them, and the place in `sockets` for the answer.
SEC("raw_tp")
int read_socket(struct bpf_raw_tracepoint_args* context) {
    enum { XPRT_IS_CONNECTED = 1 << 1, PROTOCOL_TCP = 6 };
    const __u64 transport = context->args[0];
    struct rpc_socket* out = &sockets[context->args[2] % RPC_SOCKET_READERS];
    *out = (struct rpc_socket){};
    if (READ_AT(rpc_xprt___nfs, transport, id) != context->args[1])
        return 0;
    out->exists = true;
    out->connected = (READ_AT(rpc_xprt___nfs, transport, state) & XPRT_IS_CONNECTED) != 0;
    out->connects = READ_AT(rpc_xprt___nfs, transport, stat.connect_count);
    const __u64 socket = socket_of(transport);
    if (out->connected && READ_AT(sock___nfs, socket, sk_protocol) == PROTOCOL_TCP)
        read_tcp(out, transport, socket);
    return 0;
}
