#include "traffic/probe/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>

#include <array>
#include <cstring>
#include <functional>

#include "base/error.h"

namespace inquest {
namespace {

// A message's attributes by type. Absent ones read as 0 or empty.
class Attributes {
public:
    Attributes(const void* first, std::size_t size) {
        mnl_attr_parse_payload(
            first, size,
            [](const nlattr* attribute, void* all) {
                auto& slots = static_cast<Attributes*>(all)->slots_;
                if (mnl_attr_get_type(attribute) < slots.size()) {
                    slots[mnl_attr_get_type(attribute)] = attribute;
                }
                return MNL_CB_OK;
            },
            this);
    }

    bool has(int type) const { return slots_[type] != nullptr; }

    std::string_view bytes(int type) const {
        return has(type) ? std::string_view(static_cast<const char*>(mnl_attr_get_payload(slots_[type])),
                                            mnl_attr_get_payload_len(slots_[type]))
                         : std::string_view{};
    }

    std::string text(int type) const { return std::string(bytes(type).substr(0, bytes(type).find('\0'))); }
    Attributes nested(int type) const { return {bytes(type).data(), bytes(type).size()}; }

    template <class T>
    T as(int type) const {
        T value{};
        bytes(type).copy(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }

private:
    std::array<const nlattr*, 64> slots_{};
};

template <class Header>
void dump(std::uint16_t type, const std::function<void(const Header&, const Attributes&)>& take) {
    const Handle<mnl_socket, mnl_socket_close> socket{mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC)};
    alignas(nlmsghdr) std::array<char, 32768> buffer;
    nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    mnl_nlmsg_put_extra_header(request, sizeof(Header));
    if (!socket || mnl_socket_sendto(socket.get(), request, request->nlmsg_len) < 0) {
        throw system_error("ask the kernel about the network");
    }
    // A dump that a change interrupts is taken as it is: that change's notice brings another.
    for (;;) {
        int left = static_cast<int>(mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size()));
        if (left < 0 && errno != EINTR) {
            throw system_error("read the kernel's account of the network");
        }
        for (auto* message = reinterpret_cast<nlmsghdr*>(buffer.data()); mnl_nlmsg_ok(message, left);
             message = mnl_nlmsg_next(message, &left)) {
            if (message->nlmsg_type == NLMSG_DONE) {
                return;
            }
            if (message->nlmsg_type == NLMSG_ERROR) {
                throw system_error("read the kernel's account of the network",
                                   -static_cast<nlmsgerr*>(mnl_nlmsg_get_payload(message))->error);
            }
            take(*static_cast<const Header*>(mnl_nlmsg_get_payload(message)),
                 {mnl_nlmsg_get_payload_offset(message, sizeof(Header)),
                  mnl_nlmsg_get_payload_len(message) - MNL_ALIGN(sizeof(Header))});
        }
    }
}

Address family_address(int family, std::string_view bytes) {
    std::array<char, 16> raw{};
    bytes.copy(raw.data(), raw.size());
    return Address::from_bytes(raw.data(), family == AF_INET ? 4 : 16);
}

void add_routes(HostNetwork& network, const rtmsg& header, const Attributes& attributes) {
    if (header.rtm_type != RTN_UNICAST || (header.rtm_family != AF_INET && header.rtm_family != AF_INET6) ||
        (header.rtm_flags & RTM_F_CLONED) != 0) {
        return;
    }
    const Prefix prefix{family_address(header.rtm_family, attributes.bytes(RTA_DST)),
                        header.rtm_dst_len + (header.rtm_family == AF_INET ? 96U : 0U)};
    if (attributes.has(RTA_OIF)) {
        network.routes.push_back(
            {prefix, attributes.as<int>(RTA_OIF), attributes.has(RTA_GATEWAY) || attributes.has(RTA_VIA)});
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
        network.devices[header.ifi_index] = {
            .index = header.ifi_index,
            .name = attributes.text(IFLA_IFNAME),
            .kind = attributes.nested(IFLA_LINKINFO).text(IFLA_INFO_KIND),
            .is_ethernet = header.ifi_type == ARPHRD_ETHER,
            .is_loopback = header.ifi_type == ARPHRD_LOOPBACK,
            .master = attributes.as<int>(IFLA_MASTER),
            .lower = attributes.has(IFLA_LINK_NETNSID) ? 0 : attributes.as<int>(IFLA_LINK),
            .has_queue = attributes.text(IFLA_QDISC) != "noqueue" && attributes.text(IFLA_QDISC) != "noop"};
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
