// The kernel's network types, as far as traffic.bpf.c reads them.
#pragma once

#include "bpf/task_types.bpf.h"

struct ns_common {
    unsigned int inum;
} KERNEL_TYPE;

struct net {
    struct ns_common ns;
} KERNEL_TYPE;

typedef struct {
    struct net* net;
} KERNEL_TYPE possible_net_t;

struct rtnl_link_ops {
    const char* kind;
} KERNEL_TYPE;

struct net_device {
    int ifindex;
    unsigned int mtu;
    possible_net_t nd_net;
    const struct rtnl_link_ops* rtnl_link_ops;
} KERNEL_TYPE;

struct dst_entry {
    unsigned long _metrics;
} KERNEL_TYPE;

struct rtable {
    __u32 rt_pmtu : 31;
} KERNEL_TYPE;

struct in6_addr {
} KERNEL_TYPE;

struct sock_common {
    __be32 skc_daddr;
    struct in6_addr skc_v6_daddr;
    unsigned short skc_family;
    __u16 skc_num;
    __be16 skc_dport;
    volatile unsigned char skc_state;
    possible_net_t skc_net;
} KERNEL_TYPE;

struct sock_cgroup_data {
    struct cgroup* cgroup;
} KERNEL_TYPE;

// Before 5.15. With its lowest bit set, it holds a class of cgroup v1 instead of the cgroup's address.
struct sock_cgroup_data___packed {
    __u64 val;
} KERNEL_TYPE;

typedef struct {
    int owned;
} KERNEL_TYPE socket_lock_t;

struct sock {
    socket_lock_t sk_lock;
    struct socket* sk_socket;
    struct sock_common __sk_common;
    struct sock_cgroup_data sk_cgrp_data;
    __u8 sk_kern_sock : 1;
    __u8 sk_userlocks : 4;
    __u16 sk_type;
    __u16 sk_protocol;
    kuid_t sk_uid;
} KERNEL_TYPE;

struct tcp_sock {
    __u32 snd_nxt;
    __u32 write_seq;
    __u32 chrono_stat[3];
    __u8 chrono_type : 2;
    bool is_mptcp;
} KERNEL_TYPE;

struct udp_sock {
    __u8 encap_type;
} KERNEL_TYPE;

enum skb_ext_id { SKB_EXT_SEC_PATH };

struct skb_ext {
    __u8 offset[1];
} KERNEL_TYPE;

typedef union {
    __be32 a6[4];
} KERNEL_TYPE xfrm_address_t;

struct xfrm_state {
    struct {
        xfrm_address_t saddr;
        __u16 family;
    } KERNEL_TYPE props;
} KERNEL_TYPE;

struct sec_path {
    struct xfrm_state* xvec[1];
} KERNEL_TYPE;

union nf_inet_addr {
    __u32 all[4];
} KERNEL_TYPE;

struct nf_conntrack_tuple {
    struct {
        union nf_inet_addr u3;
        union {
            __be16 all;
        } KERNEL_TYPE u;
    } KERNEL_TYPE dst;
} KERNEL_TYPE;

struct nf_conntrack_tuple_hash {
    struct nf_conntrack_tuple tuple;
} KERNEL_TYPE;

struct nf_conn {
    struct nf_conntrack_tuple_hash tuplehash[2];
} KERNEL_TYPE;

struct sk_buff {
    struct sk_buff* next;
    unsigned long _nfct;
    __u8 active_extensions;
    struct skb_ext* extensions;
    __u8 tc_skip_classify : 1;
    __u8 ipvs_property : 1;
    int skb_iif;
    struct net_device* dev;
    struct sock* sk;
    unsigned long _skb_refdst;
    char cb[48];
    unsigned int len;
    __be16 protocol;
    __u16 network_header;
    unsigned int end;
    unsigned char* head;
    unsigned char* data;
} KERNEL_TYPE;

struct skb_shared_info {
    unsigned short gso_size;
    unsigned short gso_segs;
} KERNEL_TYPE;

struct inet_skb_parm {
    __u16 frag_max_size;
} KERNEL_TYPE;

struct inet6_skb_parm {
    __u16 frag_max_size;
} KERNEL_TYPE;

#ifdef __TARGET_ARCH_arm64
struct pt_regs {
    __u64 regs[31];
    __u64 orig_x0;
} KERNEL_TYPE;
#define FIRST_ARGUMENT orig_x0
#define THIRD_ARGUMENT regs[2]
#define CALL_NUMBER regs[8]
enum { CALL_WRITE = 64, CALL_WRITEV = 66, CALL_SENDFILE = 71, CALL_SPLICE = 76, CALL_CONNECT = 203 };
enum { CALL_SENDTO = 206, CALL_SENDMSG = 211, CALL_SENDMMSG = 269, CALL_PWRITEV2 = 287 };
#else
struct pt_regs {
    unsigned long di;
    unsigned long dx;
    unsigned long orig_ax;
} KERNEL_TYPE;
#define FIRST_ARGUMENT di
#define THIRD_ARGUMENT dx
#define CALL_NUMBER orig_ax
enum { CALL_WRITE = 1, CALL_WRITEV = 20, CALL_SENDFILE = 40, CALL_CONNECT = 42, CALL_SENDTO = 44 };
enum { CALL_SENDMSG = 46, CALL_SPLICE = 275, CALL_SENDMMSG = 307, CALL_PWRITEV2 = 328 };
#endif
enum { CALL_IO_URING_ENTER = 426 };

enum { PACKET_BROADCAST = 1, PACKET_MULTICAST = 2 };
enum { AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, SOCK_DGRAM = 2, SOCK_RAW = 3, SOCK_BINDPORT_LOCK = 8 };
