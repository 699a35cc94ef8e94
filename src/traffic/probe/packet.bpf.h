// Reads a packet's headers, and works out its size as it is on the wire. No payload is read.
#pragma once

#include <bpf/bpf_endian.h>

#include "traffic/probe/net_types.bpf.h"
#include "traffic/probe/traffic_abi.h"

enum {
    ETHERNET_BYTES = 14,
    ETHERTYPE_IPV4 = 0x0800,
    ETHERTYPE_IPV6 = 0x86dd,
    ETHERTYPE_BRIDGED = 0x6558,
    ETHERTYPE_VLAN = 0x8100,
    ETHERTYPE_OUTER_VLAN = 0x88a8,
    IPV4_BYTES = 20,
    IPV6_BYTES = 40,
    UDP_BYTES = 8,
    TCP_FIN = 0x01,
    TCP_SYN = 0x02,
    TCP_ACK = 0x10,
    SMALLEST_MTU = 552,
    DONT_FRAGMENT = 0x4000,
    VXLAN_PORT = 4789,
    LINUX_VXLAN_PORT = 8472,
    GENEVE_PORT = 6081,
    ESP_IN_UDP_PORT = 4500,
};

enum protocol {
    HOP_BY_HOP = 0,
    ICMP = 1,
    IPV4_IN_IP = 4,
    TCP = 6,
    UDP = 17,
    IPV6_IN_IP = 41,
    IPV6_ROUTING = 43,
    IPV6_FRAGMENT = 44,
    GRE = 47,
    ESP = 50,
    AH = 51,
    ICMPV6 = 58,
    IPV6_OPTIONS = 60,
};

// How to reach the IP header. It is a constant wherever it is used, so only one way is compiled in.
enum reach {
    AT_START,        // A cgroup's hook.
    AFTER_ETHERNET,  // A device's hook.
    ASK_KERNEL,      // A device's hook, with any link header.
    IN_MEMORY,       // A tracepoint: `from` is the header's address.
    IN_COPY,         // A tracepoint: `from` is a copy of the first PLAIN_WORDS words.
};

enum { PLAIN_WORDS = 14 };

struct packet {
    union ip_address source;
    union ip_address destination;
    __u32 stated_bytes;  // By the IP header; 0 in one too large for it.
    __u32 sequence;      // Of UDP: length and checksum.
    __u32 acknowledged;  // Of UDP: IPv4's identification or IPv6's flow label.
    __u16 ip_header_bytes;
    __u16 header_bytes;  // With the transport's.
    __u16 source_port;   // Of ICMP: type and code.
    __u16 destination_port;
    __u8 protocol;
    __u8 tcp_flags;
    __u8 dscp;
    bool is_v6;
};

struct wire_size {
    __u32 bytes;
    __u32 packets;
    __u32 full_bytes;  // Of each packet but the last.
};

static __always_inline bool read_words(const void* from, enum reach reach, __u32 offset, __u32* to, const __u32 count) {
    if (reach == IN_MEMORY) {
        return bpf_probe_read_kernel(to, count * 4, (const char*)from + offset) == 0;
    }
    if (reach == ASK_KERNEL) {
        return bpf_skb_load_bytes_relative(from, offset, to, count * 4, BPF_HDR_START_NET) == 0;
    }
    const struct __sk_buff* skb = from;
    if (!__builtin_constant_p(offset)) {
        // Or the compiler, which knows the offset's range better than the verifier, leaves the mask out.
        asm volatile("" : "+r"(offset));
    }
    offset = (offset & 0x1fff) + (reach == AFTER_ETHERNET ? ETHERNET_BYTES : 0);
    const __u32* words = (const __u32*)((const char*)(long)skb->data + offset);
    if ((const void*)(words + count) > (const void*)(long)skb->data_end) {
        return bpf_skb_load_bytes(skb, offset, to, count * 4) == 0;
    }
#pragma unroll
    for (__u32 i = 0; i < count; i++) {
        to[i] = words[i];
    }
    return true;
}

static __always_inline void set_ipv4(union ip_address* address, __u32 word) {
    address->halves[0] = 0;
    address->halves[1] = (__u64)word << 32 | 0xffff0000;
}

static __always_inline __u8 dscp_of(__u32 first_word, bool is_v6) {
    return (is_v6 ? bpf_ntohs(first_word) >> 6 : first_word >> 10) & 63;
}

// Returns false if there is no IP header at `offset`. Ports stay 0 where there are none, as in a later fragment.
// Words are read little-endian, as on every machine that inquest builds for.
static __always_inline bool parse_packet(const void* from, enum reach reach, __u32 offset, struct packet* packet) {
    __u32 words[10];
    bool has_transport = true;
    if (!read_words(from, reach, offset, words, 5)) {
        return false;
    }
    if ((words[0] & 0xf0) == 0x40) {
        packet->ip_header_bytes = (words[0] & 0x0f) * 4;
        packet->stated_bytes = bpf_ntohs(words[0] >> 16);
        packet->protocol = words[2] >> 8;
        packet->dscp = dscp_of(words[0], false);
        packet->acknowledged = words[1] & 0xffff;
        has_transport = (words[1] & 0xff1f0000) == 0;
        set_ipv4(&packet->source, words[3]);
        set_ipv4(&packet->destination, words[4]);
    } else if ((words[0] & 0xf0) == 0x60 && read_words(from, reach, offset + 20, words + 5, 5)) {
        packet->is_v6 = true;
        packet->ip_header_bytes = IPV6_BYTES;
        packet->stated_bytes = IPV6_BYTES + bpf_ntohs(words[1]);
        packet->protocol = words[1] >> 16;
        packet->dscp = dscp_of(words[0], true);
        packet->acknowledged = words[0] & 0xffff0f00;
        __builtin_memcpy(packet->source.words, words + 2, 16);
        __builtin_memcpy(packet->destination.words, words + 6, 16);
        for (int i = 0; i < 2; i++) {
            const __u8 kind = packet->protocol;
            if ((kind != HOP_BY_HOP && kind != IPV6_ROUTING && kind != IPV6_OPTIONS && kind != IPV6_FRAGMENT) ||
                !read_words(from, reach, offset + packet->ip_header_bytes, words, 1)) {
                break;
            }
            packet->protocol = words[0];
            packet->ip_header_bytes += 8 + (words[0] >> 8 & 0xff) * 8;
            has_transport = kind != IPV6_FRAGMENT || (words[0] & 0xf8ff0000) == 0;
        }
    } else {
        return false;
    }

    packet->header_bytes = packet->ip_header_bytes;
    offset += packet->ip_header_bytes;
    if (!has_transport || !read_words(from, reach, offset, words, 2)) {
        return true;
    }
    packet->source_port = bpf_ntohs(words[0]);
    packet->destination_port = bpf_ntohs(words[0] >> 16);
    packet->sequence = bpf_ntohl(words[1]);
    if (packet->protocol == UDP) {
        packet->header_bytes += UDP_BYTES;
    } else if (packet->protocol == TCP && read_words(from, reach, offset + 8, words, 2)) {
        packet->acknowledged = bpf_ntohl(words[0]);
        packet->header_bytes += (words[1] >> 4 & 0x0f) * 4;
        packet->tcp_flags = words[1] >> 8;
    }
    return true;
}

// The first `count` words of the packet, if they can be read in place.
static __always_inline const __u32* words_in_place(const void* from, enum reach reach, __u32 count) {
    if (reach == IN_COPY) {
        return from;
    }
    const struct __sk_buff* skb = from;
    const __u32* words = (const __u32*)((const char*)(long)skb->data + (reach == AFTER_ETHERNET ? ETHERNET_BYTES : 0));
    return (const void*)(words + count) <= (const void*)(long)skb->data_end ? words : NULL;
}

// IPv4 without options, of this protocol, and no later fragment.
static __always_inline bool is_plain_ipv4(const __u32* words, __u8 protocol) {
    const __u8* bytes = (const __u8*)words;
    return bytes[9] == protocol && bytes[0] == 0x45 && (words[1] & 0xff1f0000) == 0;
}

// The first words of an IPv4 datagram without options.
struct datagram_start {
    __u16 version_and_tos;
    __u16 length;
    __u16 identification;
    __u16 fragment_field;
    __u8 hops;
    __u8 protocol;
    __u16 checksum;
    __u32 source;
    union {
        __u32 destination;
        __u8 destination_bytes[4];
    };
    union {
        __u32 ports;
        __u8 port_bytes[4];
    };
};

// Nearly every packet is TCP or UDP with nothing unusual in its headers. These two read such a packet at fixed offsets,
// in a third of parse_packet()'s instructions, and decline any other.
static __always_inline bool parse_plain_tcp(const void* from, enum reach reach, bool is_v6, struct packet* packet) {
    const __u32 ip_bytes = is_v6 ? IPV6_BYTES : IPV4_BYTES;
    const __u32* words = words_in_place(from, reach, ip_bytes / 4 + 4);
    if (!words || !(is_v6 ? (words[0] & 0xf0) == 0x60 && (__u8)(words[1] >> 16) == TCP : is_plain_ipv4(words, TCP))) {
        return false;
    }
    const __u32* tcp = words + ip_bytes / 4;
    *packet = (struct packet){.stated_bytes = is_v6 ? IPV6_BYTES + bpf_ntohs(words[1]) : bpf_ntohs(words[0] >> 16),
                              .header_bytes = ip_bytes + (tcp[3] >> 4 & 0x0f) * 4,
                              .sequence = bpf_ntohl(tcp[1]),
                              .acknowledged = bpf_ntohl(tcp[2]),
                              .protocol = TCP,
                              .tcp_flags = tcp[3] >> 8,
                              .dscp = dscp_of(words[0], is_v6)};
    if (is_v6) {
        __builtin_memcpy(packet->source.words, words + 2, 16);
        __builtin_memcpy(packet->destination.words, words + 6, 16);
    } else {
        set_ipv4(&packet->source, words[3]);
        set_ipv4(&packet->destination, words[4]);
    }
    return true;
}

static __always_inline bool parse_plain_udp(const void* from, enum reach reach, struct packet* packet) {
    const __u32* words = words_in_place(from, reach, 6);
    if (!words || !is_plain_ipv4(words, UDP)) {
        return false;
    }
    *packet = (struct packet){.stated_bytes = bpf_ntohs(words[0] >> 16),
                              .header_bytes = IPV4_BYTES + UDP_BYTES,
                              .source_port = bpf_ntohs(words[5]),
                              .destination_port = bpf_ntohs(words[5] >> 16),
                              .protocol = UDP,
                              .dscp = dscp_of(words[0], false)};
    set_ipv4(&packet->source, words[3]);
    set_ipv4(&packet->destination, words[4]);
    return true;
}

static __always_inline bool is_same_address(const union ip_address* a, const union ip_address* b) {
    return ((a->halves[0] ^ b->halves[0]) | (a->halves[1] ^ b->halves[1])) == 0;
}

static __always_inline bool is_set(const union ip_address* address) {
    return (address->halves[0] | address->halves[1]) != 0;
}

// The kernel keeps an address of either family in four words.
static __always_inline void widen_address(union ip_address* address, bool is_v6) {
    if (!is_v6) {
        set_ipv4(address, address->words[0]);
    }
}

static __always_inline bool has_ports(const struct packet* packet) {
    return packet->protocol == TCP || packet->protocol == UDP;
}

static __always_inline bool is_group(const union ip_address* address) {
    return address->halves[0] ? (__u8)address->words[0] == 0xff
                              : (address->words[3] & 0xf0) == 0xe0 && address->words[2];
}

// One buffer may stand for many packets (GSO, GRO), each with its own copy of the headers.
static __always_inline struct wire_size size_on_wire(__u32 bytes, __u32 header_bytes, __u32 gso_size, __u32 gso_segs) {
    if (gso_size == 0 || bytes <= header_bytes) {
        return (struct wire_size){bytes, 1};
    }
    // A VM's buffers come without the count.
    const __u32 packets = gso_segs ? gso_segs : (bytes - header_bytes + gso_size - 1) / gso_size;
    return (struct wire_size){bytes + (packets - 1) * header_bytes, packets, header_bytes + gso_size};
}

// The size of the fragments of a datagram that a socket's hook sees whole, or 0.
static __always_inline __u32 fragment_bytes(const struct sk_buff* skb, enum direction direction, bool is_v6) {
    if (direction == RECEIVED) {
        const char* control = (const char*)skb + bpf_core_field_offset(struct sk_buff, cb);
        return is_v6 ? BPF_CORE_READ((const struct inet6_skb_parm*)control, frag_max_size)
                     : BPF_CORE_READ((const struct inet_skb_parm*)control, frag_max_size);
    }
    const struct dst_entry* route = (const void*)(BPF_CORE_READ(skb, _skb_refdst) & ~1UL);
    __u32 mtu = is_v6 ? 0 : BPF_CORE_READ_BITFIELD_PROBED((const struct rtable*)route, rt_pmtu);
    if (mtu == 0) {
        // RTAX_MTU is the second metric; the pointer's low bits are flags.
        bpf_probe_read_kernel(&mtu, sizeof mtu, (const void*)((BPF_CORE_READ(route, _metrics) & ~3UL) + 4));
    }
    return mtu ? mtu : BPF_CORE_READ(skb, dev, mtu);
}

static __always_inline struct wire_size size_in_fragments(const struct packet* packet, __u32 bytes, __u32 largest) {
    const __u32 added = packet->is_v6 ? 8 : 0;
    const __u32 each_header = packet->ip_header_bytes + added;
    if (bytes <= largest || largest < each_header + 8) {
        return (struct wire_size){bytes, 1};
    }
    const __u32 each_payload = (largest - each_header) & ~7U;
    const __u32 packets = (bytes - packet->ip_header_bytes + each_payload - 1) / each_payload;
    return (struct wire_size){bytes + added + (packets - 1) * each_header, packets, each_header + each_payload};
}

static __always_inline bool is_tunnel_port(__u16 port) {
    return port == VXLAN_PORT || port == LINUX_VXLAN_PORT || port == GENEVE_PORT;
}

// Where the IP packet inside a VXLAN, Geneve, GRE or IP-in-IP packet starts, or 0.
static __always_inline __u32 tunnel_offset(const void* from, enum reach reach, const struct packet* outer) {
    const __u16 port = outer->destination_port;
    __u32 offset = outer->header_bytes;
    __u32 word = 0;
    if (outer->protocol == IPV4_IN_IP || outer->protocol == IPV6_IN_IP) {
        return offset;
    }
    if (outer->protocol == GRE) {
        // Its first two words read as ports: the flags for checksum, key and sequence, and the content's type.
        const __u32 flags = outer->source_port;
        offset += 4 + 4 * ((flags >> 15 & 1) + (flags >> 13 & 1) + (flags >> 12 & 1));
        if (port != ETHERTYPE_BRIDGED) {
            return offset;
        }
    } else if (outer->protocol == UDP && is_tunnel_port(port) && read_words(from, reach, offset, &word, 1)) {
        offset += 8 + (word & (port == GENEVE_PORT ? 0x3f : 0)) * 4;
    } else {
        return 0;
    }
    const __u16 content = read_words(from, reach, offset + 12, &word, 1) ? bpf_ntohs(word) : 0;
    return content == ETHERTYPE_IPV4 || content == ETHERTYPE_IPV6 ? offset + ETHERNET_BYTES : 0;
}

static __always_inline bool is_ipsec(const struct packet* packet) {
    return packet->protocol == ESP || packet->protocol == AH ||
           (packet->protocol == UDP &&
            (packet->source_port == ESP_IN_UDP_PORT || packet->destination_port == ESP_IN_UDP_PORT));
}

static __always_inline void set_ends(struct flow* flow, const struct packet* packet, enum direction direction) {
    flow->local = direction == SENT ? packet->source : packet->destination;
    flow->peer = direction == SENT ? packet->destination : packet->source;
    flow->protocol = packet->protocol;
    flow->detail = DETAIL_FULL;
}

static __always_inline void set_role(struct flow* flow, const struct packet* packet, enum direction direction,
                                     __u8 role) {
    flow->role = role;
    if (has_ports(packet)) {
        flow->port = (role == ROLE_OPENER) == (direction == SENT) ? packet->destination_port : packet->source_port;
    }
}
