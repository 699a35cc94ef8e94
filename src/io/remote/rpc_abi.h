// What is known of a connection to a server, whichever client made it. Valid C and C++.
#pragma once

#include <linux/types.h>

enum {
    RPC_PROGRAM_NFS = 100003,
    RPC_PROGRAM_LOCKD = 100021,
    RPC_PROGRAM_NFS_ACL = 100227,
    RPC_PROGRAM_OF_DISKS = 1,  // No real program has it. It stands for iSCSI and NVMe.

    RPC_LABEL_BYTES = 24,

    // One for each thread of the agent that reads sockets.
    RPC_SOCKET_READERS = 2,
};

// The head of a sockaddr_in or sockaddr_in6.
struct rpc_peer {
    __u16 family;
    __u8 port[2];
    __u8 ipv4[4];
    __u8 ipv6[16];
};

// One RPC program on one transport.
struct rpc_row {
    __u64 total_ns;  // Of answered calls, as are the next four.
    __u64 round_trip_ns;
    __u64 least_round_trip_ns;
    __u64 sent_bytes;
    __u64 received_bytes;
    __u64 oldest_ns;
    __u64 oldest_sent_ns;  // The longest wait for the reply to a call that has left.
    __u32 answered;
    __u32 unanswered;
    __u32 retransmits;
    __u32 timeouts;
    __u32 in_flight;
    __u32 unsent;

    __u64 transport;  // Its probe knows it by this: the address of an rpc_xprt, or a number.
    __u32 transport_id;
    __u32 network_namespace;
    __u32 program;
    __u32 source_port;
    struct rpc_peer server;
    char program_name[RPC_LABEL_BYTES];
    char protocol[8];
};

// A transport at one instant. Counters are running totals of the present socket.
struct rpc_socket {
    __u32 exists;
    __u32 connected;
    __u32 connects;
    __u32 is_tcp;
    __u32 is_young;  // TCP still remembers the round trip of its handshake.
    __u32 source_port;
    __u32 least_rtt_us;
    __u32 smoothed_rtt_us;
    __u32 segment_bytes;
    __u32 segments_out;
    __u32 segments_in;
    __u32 retransmitted;
    __u32 retransmitted_needlessly;
    __u32 out_of_order;
    __u32 timeouts_in_a_row;
    __u32 unacknowledged_bytes;  // Written and not acknowledged, sent or not.
    __u32 window_full;           // The server's receive window holds data back.
    __u32 has_hole;              // Data has arrived beyond a segment that is missing.
    __u32 reply_arriving;        // Part of a reply is here, and the rest is not.
    __u32 unread_ms;             // For how long a client in user space has at least left its replies unread.
};

// A TCP socket that is not the kernel RPC client's. Its ports tell it from a later one at the same address.
struct tcp_endpoint {
    __u64 socket;
    __u32 network_namespace;
    __u32 source_port;
    struct rpc_peer server;
};

struct tcp_reading {
    struct rpc_socket state;
    __u32 received_up_to;  // A sequence number.
    __u32 is_drained;
    __u32 last_segment_is_full;
    __u32 silent_us;
    __u32 unread_ms;  // For how long data has at least waited for its reader.
};
