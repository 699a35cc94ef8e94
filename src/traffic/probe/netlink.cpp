#include "traffic/probe/netlink.h"

#include <linux/gen_stats.h>
#include <linux/if_tunnel.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>

#include <algorithm>

#include "base/error.h"
#include "traffic/probe/netlink_message.h"

namespace inquest {
namespace {

using netlink::Attributes;
using netlink::family_address;

template <class Header>
void dump(std::uint16_t type, auto take) {
    netlink::dump<Header>(NETLINK_ROUTE, netlink::Request(type, Header{}), take);
}

void describe_tunnel(Device& device, const Attributes& details) {
    if (device.kind == "xfrm") {
        device.ipsec_id = details.as<std::uint32_t>(IFLA_XFRM_IF_ID);
    } else if (device.kind.starts_with("vti") && details.has(IFLA_VTI_REMOTE)) {
        device.far_end = family_address(device.kind == "vti" ? AF_INET : AF_INET6, details.bytes(IFLA_VTI_REMOTE));
    }
}

void add_routes(HostNetwork& network, const rtmsg& header, const Attributes& attributes) {
    if (header.rtm_type != RTN_UNICAST || (header.rtm_family != AF_INET && header.rtm_family != AF_INET6) ||
        (header.rtm_flags & RTM_F_CLONED) != 0) {
        return;
    }
    const Prefix prefix{family_address(header.rtm_family, attributes.bytes(RTA_DST)),
                        header.rtm_dst_len + (header.rtm_family == AF_INET ? 96U : 0U)};
    if (attributes.has(RTA_OIF)) {
        network.routes.push_back({prefix, attributes.as<int>(RTA_OIF),
                                  attributes.has(RTA_GATEWAY) || attributes.has(RTA_VIA),
                                  header.rtm_table == RT_TABLE_MAIN});
    }
    for (auto hops = attributes.bytes(RTA_MULTIPATH); hops.size() >= sizeof(rtnexthop);) {
        rtnexthop hop{};
        hops.copy(reinterpret_cast<char*>(&hop), sizeof hop);
        network.routes.push_back({prefix, hop.rtnh_ifindex, true});
        hops.remove_prefix(std::clamp<std::size_t>(RTNH_ALIGN(hop.rtnh_len), sizeof hop, hops.size()));
    }
}

}  // namespace

HostNetwork read_network() {
    HostNetwork network;
    dump<ifinfomsg>(RTM_GETLINK, [&](const ifinfomsg& header, const Attributes& attributes) {
        Device& device = network.devices[header.ifi_index] = {
            .index = header.ifi_index,
            .name = attributes.text(IFLA_IFNAME),
            .kind = attributes.nested(IFLA_LINKINFO).text(IFLA_INFO_KIND),
            .is_ethernet = header.ifi_type == ARPHRD_ETHER,
            .is_loopback = header.ifi_type == ARPHRD_LOOPBACK,
            .master = attributes.as<int>(IFLA_MASTER),
            .lower = attributes.has(IFLA_LINK_NETNSID) ? 0 : attributes.as<int>(IFLA_LINK),
            .has_queue = attributes.text(IFLA_QDISC) != "noqueue" && attributes.text(IFLA_QDISC) != "noop",
            .mtu = attributes.as<std::uint32_t>(IFLA_MTU)};
        describe_tunnel(device, attributes.nested(IFLA_LINKINFO).nested(IFLA_INFO_DATA));
    });
    dump<ifaddrmsg>(RTM_GETADDR, [&](const ifaddrmsg& header, const Attributes& attributes) {
        const auto device = network.devices.find(static_cast<int>(header.ifa_index));
        if (device != network.devices.end() && (header.ifa_family == AF_INET || header.ifa_family == AF_INET6)) {
            device->second.addresses.push_back(family_address(
                header.ifa_family, attributes.bytes(attributes.has(IFA_LOCAL) ? IFA_LOCAL : IFA_ADDRESS)));
        }
    });
    dump<rtmsg>(RTM_GETROUTE,
                [&](const rtmsg& header, const Attributes& attributes) { add_routes(network, header, attributes); });
    std::erase_if(network.routes, [&](const IpRoute& route) { return !network.devices.contains(route.device); });
    return network;
}

std::map<int, QueueCounters> read_queues() {
    std::map<int, QueueCounters> queues;
    dump<tcmsg>(RTM_GETQDISC, [&](const tcmsg& header, const Attributes& attributes) {
        if (header.tcm_parent == TC_H_ROOT) {
            const auto statistics = attributes.nested(TCA_STATS2);
            const auto sent = statistics.as<gnet_stats_basic>(TCA_STATS_BASIC);
            const auto queue = statistics.as<gnet_stats_queue>(TCA_STATS_QUEUE);
            queues[header.tcm_ifindex] = {header.tcm_handle, sent.bytes, sent.packets, queue.backlog, queue.drops};
        }
    });
    return queues;
}

std::optional<std::uint64_t> read_missed_packets(int device) {
    std::optional<std::uint64_t> missed;
    const if_stats_msg wanted{.ifindex = static_cast<__u32>(device),
                              .filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64)};
    try {
        netlink::dump<if_stats_msg>(NETLINK_ROUTE, netlink::Request(RTM_GETSTATS, wanted).for_one(),
                                    [&](const if_stats_msg&, const Attributes& attributes) {
                                        const auto counts = attributes.as<rtnl_link_stats64>(IFLA_STATS_LINK_64);
                                        // Drivers often give an overrun under both names.
                                        missed = counts.rx_dropped +
                                                 std::max(counts.rx_missed_errors, counts.rx_fifo_errors);
                                    });
    } catch (const Error&) {
        return std::nullopt;
    }
    return missed;
}

Fd watch_network() {
    Fd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE));
    const sockaddr_nl groups{.nl_family = AF_NETLINK,
                             .nl_groups = RTMGRP_LINK | RTMGRP_TC | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE |
                                          RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE};
    if (!socket || ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) {
        throw system_error("watch the network's devices");
    }
    return socket;
}

}  // namespace inquest
