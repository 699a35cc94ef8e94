// What traffic.bpf.c and the agent exchange. Valid C and C++.
#pragma once

#include "owner/owner_abi.h"

enum {
    // Values of owner.program for rows that belong to a device. owner.cgroup then holds its index.
    PROGRAM_TAP = 3,
    PROGRAM_UPLINK = 4,
    PROGRAM_TUNNEL = 5,  // What entered or left a tunnel, as it was inside.

    // Values of a site's id. Configured sites follow, in their order.
    SITE_NONE = 0,
    SITE_LOOPBACK = 1,
    SITE_ON_HOST = 2,
    SITE_FIRST_CONFIGURED = 3,

    OWNER_QUOTAS = 1024,
    MAX_DROP_REASONS = 256,

    WINDOW_NS = 10000000,
    WINDOWS = 128,  // More than a tick has.
};

enum direction { SENT, RECEIVED };
enum role { ROLE_UNKNOWN, ROLE_OPENER, ROLE_SERVER };

// What is left of a row's key once the table is filling up. Never 0, so an all-zero key matches nothing.
enum detail { DETAIL_FULL = 1, DETAIL_NO_PORT, DETAIL_NO_PEER, DETAIL_NO_OWNER };

// IPv4 is stored as ::ffff:a.b.c.d.
union ip_address {
    __u32 words[4];
    __u64 halves[2];
};

enum trait {
    TRAIT_GUEST = 1,    // The socket is in another network namespace than the agent.
    TRAIT_RELAYED = 2,  // Its namespace leads out through a tun, tap or WireGuard device, which the agent cannot see.
    TRAIT_IPSEC = 4,    // Counted after encryption; in a tunnel's row, after decryption.
};

// A device's rows have no role. If `port` is set there, the packets were those of a tunnel that does not encrypt: it
// is the bytes that the tunnel adds to each, and `peer` and `protocol` are those inside.
struct flow {
    union ip_address local;
    union ip_address peer;
    union ip_address wire_peer;  // Zero unless NAT or a tunnel makes it differ from `peer`.
    __u16 port;
    union {
        __u16 dscp;
        __u16 site;  // Only without a peer; otherwise the agent finds it, once for each row instead of each packet.
    };
    __u8 protocol;
    union {
        __u8 role;
        __u8 wire_protocol;  // In a device's row that has a `port`.
    };
    __u8 detail;
    __u8 traits;
};

struct traffic_key {
    struct owner owner;
    struct flow flow;
};

// What a row has moved one way in its latest 10 ms.
struct window {
    __u32 number;  // 0 for none. The rest of a division by WINDOWS is its place in `window_sums`.
    __u32 bytes;
    __u32 most_bytes;  // Of the earlier ones.
};

// The windows that the rows of one owner and site have finished, by direction.
struct window_sums {
    __u32 bytes[2][WINDOWS];
};

// Signed: a drop, or bytes that turn out to be someone else's, are taken off again.
struct traffic_counts {
    __s64 bytes[2];  // By direction.
    __s64 packets[2];
    __s64 padding[2];  // Two sums: what WireGuard would pad the packets with, and 2^32 times what ESP would.
    __s64 dropped_bytes;
    __s64 retransmits;
    __u64 is_turning;  // A lock, held while a window is replaced.
    struct window windows[2];
    __u32 least_rtt_us;
    __u32 queue_us;  // By how much that round trip exceeded its connection's least.
    __u32 waiting_us;
    __u32 missed_packets;
};

// What a datagram must show to have the key of the one before it.
struct last_datagram {
    __u32 source;
    __u32 destination;
    __u32 ports;
    __u16 version_and_tos;
    __u16 fragment_field;
    __u64 socket;  // Its address, which RCU keeps from another socket for longer than a jiffy.
    __u64 stamp;
    __u64 most_bytes;  // That are known to leave as one packet, or 0 if no datagram may follow.
};

// A run of packets with one key, summed on one CPU without touching the shared table.
struct cpu_cache {
    struct traffic_key key;
    __s64 bytes;
    __s64 packets;
    __s64 padding;
    __u64 busy;

    // The clock is read again in the next jiffy, or when no packets are left.
    __u64 read_ns;
    __u32 jiffy;
    __s32 packets_left;
    __u32 packets_a_reading;
    __u32 window;

    struct last_datagram datagram;
};

// A few flows may take turns, so each has a slot: a sent datagram by its addresses and ports, any other by its key.
enum { CPU_CACHE_SLOTS = 8 };

struct cpu_cache_slots {
    struct cpu_cache slots[CPU_CACHE_SLOTS];
};

// A per-CPU cache's index is (kind * 2 + direction) * 2 + table.
enum { CPU_CACHE_OF_OWNERS, CPU_CACHE_OF_UPLINKS, CPU_CACHE_OF_TUNNELS, CPU_CACHE_KINDS };

// How full one of the two tables is. The agent zeroes it when it has emptied the table.
struct table_use {
    __u32 owner_rows;
    __u32 device_rows;
    __u32 rows_of_owner[OWNER_QUOTAS];  // By a hash of the owner.
    __u64 coarsened_packets;
    __u64 uncounted_packets;
    __u64 owned_drops;
};

// The keys of a table's first rows, so that the agent need not search a table that is nearly empty. Two CPUs may write
// to the same place, so a key can be missing.
enum { LISTED_ROWS = 512 };

struct listed_rows {
    struct traffic_key keys[LISTED_ROWS];
};

// What the host uses. Each costs some packets their short way, and a host with none of them tests one word.
union host_setup {
    struct {
        __u8 has_guests;     // A socket in another namespace has sent. Set by the programs.
        __u8 translates;     // NAT has changed the peer of such a socket. Set by the programs.
        __u8 has_ipsec;      // Set by the programs, and cleared by the agent.
        __u8 has_wireguard;  // The rest are the agent's.
        __u8 has_ipvs;
    };
    __u64 any;
};

struct tunnel_settings {
    __u32 wireguard_mtu;
    __u32 esp_block_bytes;
    __u8 has_ipsec_devices;
};

enum device_use {
    DEVICE_UPLINK = 1,
    DEVICE_TAP,
    DEVICE_TUNNEL,
    DEVICE_PORT,  // Of an uplink that is a bond or the like. The tracepoint sees received packets only at the port.
};

struct watched_device {
    __u32 use;
    __u32 counted_as;
};

struct site_prefix {
    __u32 bits;
    __u32 words[4];
};

#ifdef __cplusplus
static_assert(std::has_unique_object_representations_v<traffic_key>);
static_assert(std::has_unique_object_representations_v<site_prefix>);
#endif
