// The state of a TCP socket, read through an address that may be stale.
#pragma once

#include "bpf/reading.bpf.h"
#include "io/remote/rpc_abi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net___tcp {
    struct {
        unsigned int inum;
    } ns;
};

struct in6_addr___tcp {
    __u8 bytes[16];
};

struct sock_common___tcp {
    __u32 skc_daddr;
    __u16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct {
        struct net___tcp* net;
    } skc_net;
    struct in6_addr___tcp skc_v6_daddr;
};

struct sock___tcp {
    struct sock_common___tcp __sk_common;
    __u16 sk_protocol;
    void* sk_user_data;
};

struct inet_connection_sock___tcp {
    __u8 icsk_retransmits;
    struct {
        __u32 lrcvtime;
        __u16 last_seg_size;
    } icsk_ack;
};

struct tcp_sock___tcp {
    __u32 rcv_nxt, copied_seq, snd_nxt, snd_una, write_seq, snd_wnd, mss_cache, srtt_us;
    __u32 data_segs_in, data_segs_out, total_retrans, dsack_dups, rcv_ooopack;
    __u64 tcp_mstamp;
    struct {
        struct {
            __u32 v;
        } s[3];
    } rtt_min;
    struct {
        void* rb_node;
    } out_of_order_queue;
};

#pragma clang attribute pop

static __always_inline bool knows_tcp_state(void) {
    return HAS(sock___tcp, sk_protocol) & HAS(inet_connection_sock___tcp, icsk_retransmits) &
           HAS(tcp_sock___tcp, rcv_nxt) & HAS(tcp_sock___tcp, copied_seq) & HAS(tcp_sock___tcp, snd_nxt) &
           HAS(tcp_sock___tcp, snd_una) & HAS(tcp_sock___tcp, write_seq) & HAS(tcp_sock___tcp, snd_wnd) &
           HAS(tcp_sock___tcp, mss_cache) & HAS(tcp_sock___tcp, srtt_us) & HAS(tcp_sock___tcp, data_segs_in) &
           HAS(tcp_sock___tcp, data_segs_out) & HAS(tcp_sock___tcp, total_retrans) & HAS(tcp_sock___tcp, dsack_dups) &
           HAS(tcp_sock___tcp, rcv_ooopack) & HAS(tcp_sock___tcp, rtt_min.s[0].v) &
           HAS(tcp_sock___tcp, out_of_order_queue.rb_node);
}

static __always_inline bool is_drained(__u64 tcp) {
    return READ_AT(tcp_sock___tcp, tcp, rcv_nxt) == READ_AT(tcp_sock___tcp, tcp, copied_seq);
}

// No data has arrived for at least this long. TCP notes the time in jiffies.
static __always_inline __u64 ns_since_data(__u64 tcp, __u64 jiffy_ns) {
    const __s32 jiffies = bpf_jiffies64() - READ_AT(inet_connection_sock___tcp, tcp, icsk_ack.lrcvtime);
    return jiffies > 1 ? (jiffies - 1) * jiffy_ns : 0;
}

static __always_inline void read_endpoint(struct tcp_endpoint* out, __u64 tcp) {
    enum { FAMILY_IPV6 = 10 };
    *out = (struct tcp_endpoint){.socket = tcp,
                                 .network_namespace = READ_AT(sock_common___tcp, tcp, skc_net.net, ns.inum),
                                 .source_port = READ_AT(sock_common___tcp, tcp, skc_num),
                                 .server.family = READ_AT(sock_common___tcp, tcp, skc_family)};
    *(__u16*)out->server.port = READ_AT(sock_common___tcp, tcp, skc_dport);
    if (out->server.family == FAMILY_IPV6 && HAS(sock_common___tcp, skc_v6_daddr))
        bpf_probe_read_kernel(out->server.ipv6, 16, (void*)tcp + OFFSET_OF(sock_common___tcp, skc_v6_daddr));
    else
        *(__u32*)out->server.ipv4 = READ_AT(sock_common___tcp, tcp, skc_daddr);
}

static __always_inline void read_tcp_state(struct rpc_socket* out, __u64 tcp) {
    const __u32 acknowledged = READ_AT(tcp_sock___tcp, tcp, snd_una);
    const __u32 sent = READ_AT(tcp_sock___tcp, tcp, snd_nxt);
    const __u32 written = READ_AT(tcp_sock___tcp, tcp, write_seq);

    out->is_tcp = true;
    out->source_port = READ_AT(sock___tcp, tcp, __sk_common.skc_num);
    out->least_rtt_us = READ_AT(tcp_sock___tcp, tcp, rtt_min.s[0].v);
    out->smoothed_rtt_us = READ_AT(tcp_sock___tcp, tcp, srtt_us) >> 3;
    out->segment_bytes = READ_AT(tcp_sock___tcp, tcp, mss_cache);
    out->segments_out = READ_AT(tcp_sock___tcp, tcp, data_segs_out);
    out->segments_in = READ_AT(tcp_sock___tcp, tcp, data_segs_in);
    out->retransmitted = READ_AT(tcp_sock___tcp, tcp, total_retrans);
    out->retransmitted_needlessly = READ_AT(tcp_sock___tcp, tcp, dsack_dups);
    out->out_of_order = READ_AT(tcp_sock___tcp, tcp, rcv_ooopack);
    out->timeouts_in_a_row = READ_AT(inet_connection_sock___tcp, tcp, icsk_retransmits);
    out->unacknowledged_bytes = written - acknowledged;
    out->window_full =
        written != sent && sent - acknowledged + out->segment_bytes > READ_AT(tcp_sock___tcp, tcp, snd_wnd);
    out->has_hole = READ_AT(tcp_sock___tcp, tcp, out_of_order_queue.rb_node) != NULL;
}
