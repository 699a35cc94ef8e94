// Reads TCP sockets when the agent asks. It hooks nothing.
#include "io/remote/tcp.bpf.h"

struct bpf_iter_meta___tcp {
    struct seq_file* seq;
} KERNEL_TYPE;

struct bpf_iter__tcp___tcp {
    struct bpf_iter_meta___tcp* meta;
    struct sock_common___tcp* sk_common;
} KERNEL_TYPE;

enum { TCP_IS_ESTABLISHED = 1 };

const volatile __u64 jiffy_ns;

struct tcp_reading readings[RPC_SOCKET_READERS];

// Arguments: the socket, its source port, its server's port as on the wire, and the place in `readings`.
SEC("raw_tp")
int read_socket(struct bpf_raw_tracepoint_args* context) {
    const __u64 tcp = context->args[0];
    struct tcp_reading* out = &readings[context->args[3] % RPC_SOCKET_READERS];
    *out = (struct tcp_reading){};
    if (!knows_tcp_state() || READ_AT(sock_common___tcp, tcp, skc_state) != TCP_IS_ESTABLISHED ||
        READ_AT(sock_common___tcp, tcp, skc_num) != context->args[1] ||
        READ_AT(sock_common___tcp, tcp, skc_dport) != context->args[2])
        return 0;
    read_tcp_state(&out->state, tcp);
    out->received_up_to = READ_AT(tcp_sock___tcp, tcp, rcv_nxt);
    out->is_drained = is_drained(tcp);
    out->unread_ms = out->is_drained ? 0 : ns_since_data(tcp, jiffy_ns) / 1000000;
    out->last_segment_is_full = !READ_AT(inet_connection_sock___tcp, tcp, icsk_ack.last_seg_size);
    const __u64 silent_us = bpf_ktime_get_ns() / 1000 - READ_AT(tcp_sock___tcp, tcp, tcp_mstamp);
    out->silent_us = silent_us >> 32 ? ~0U : silent_us;
    return 0;
}

// Those that a part of the kernel has taken over, as iSCSI and NVMe do.
SEC("iter/tcp")
int list_sockets(struct bpf_iter__tcp___tcp* context) {
    const __u64 tcp = address_of(context->sk_common);
    if (tcp && READ_AT(sock_common___tcp, tcp, skc_state) == TCP_IS_ESTABLISHED &&
        READ_AT(sock___tcp, tcp, sk_user_data)) {
        struct tcp_endpoint endpoint;
        read_endpoint(&endpoint, tcp);
        bpf_seq_write(context->meta->seq, &endpoint, sizeof endpoint);
    }
    return 0;
}

char LICENSE[] SEC("license") = "GPL";
