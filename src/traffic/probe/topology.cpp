#include "traffic/probe/topology.h"

#include <algorithm>

#include "base/text.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

constexpr int kDeepestStack = 8;
constexpr std::string_view kLeavesHost = "out";

bool is_one_of(const Device& device, std::initializer_list<std::string_view> kinds) {
    return std::find(kinds.begin(), kinds.end(), device.kind) != kinds.end();
}

bool encrypts(const Device& device) {
    return is_one_of(device, {"wireguard", "vti", "vti6", "xfrm", "ovpn", "ovpn-dco"});
}

// The kernel wraps its packets and sends them on through another device.
bool is_tunnel(const Device& device) {
    return encrypts(device) ||
           is_one_of(device, {"vxlan", "geneve", "gre", "gretap", "ip6gre", "ip6gretap", "ipip", "sit", "ip6tnl"});
}

bool has_ports(const Device& device) {
    return is_one_of(device, {"bridge", "bond", "team", "openvswitch"});
}

bool is_default(const IpRoute& route) {
    return route.prefix.bits == (route.prefix.address.is_v4() ? 96 : 0);
}

bool is_link_local(const Address& address) {
    return address.bytes[0] == 0xfe && (address.bytes[1] & 0xc0) == 0x80;
}

}  // namespace

bool is_stacked(const Device& device) {
    return is_one_of(device, {"vlan", "macvlan", "ipvlan"});
}

Topology::Topology(HostNetwork network, Sites sites, const std::vector<std::string>& uplink_patterns, bool sees_stacked)
    : network_(std::move(network)), sites_(std::move(sites)) {
    for (const auto& [index, device] : devices()) {
        const auto& name = device.name;
        if (std::any_of(uplink_patterns.begin(), uplink_patterns.end(),
                        [&](const auto& p) { return glob_matches(p, name); })) {
            if (sees_stacked || !is_stacked(device)) {
                uplinks_.insert(index);
            } else {
                add_lowest(index);
            }
        }
    }
    if (uplink_patterns.empty()) {
        find_uplinks();
    }

    for (const auto& [index, device] : devices()) {
        if ((device.kind == "tun" || encrypts(device)) && !uplinks_.contains(index)) {
            (device.kind == "tun" && device.is_ethernet ? taps_ : opaque_tunnels_).insert(index);
        }
        for (const auto& address : device.addresses) {
            if ((device.is_loopback || leads_out(index)) && !address.is_loopback() && !is_link_local(address)) {
                own_addresses_.push_back(address);
                own_site_ = own_site_.empty() && !is_tunnel(device) ? sites_.site_of(address) : own_site_;
            }
        }
    }
    own_site_ = own_site_.empty() ? traffic::kNoSite : own_site_;
    classify_routes();
}

// Open vSwitch enslaves the ports of all its bridges to one device of its datapath, which comes first.
int Topology::holder_of_ports(const Device& device) const {
    if (device.kind == "openvswitch") {
        for (const auto& [index, port] : devices()) {
            if (const auto master = devices().find(port.master);
                master != devices().end() && master->second.kind == "openvswitch") {
                return port.master;
            }
        }
    }
    return device.index;
}

void Topology::add_lowest(int index, int depth) {
    const Device& device = devices().at(index);
    if (device.is_loopback || is_tunnel(device) || device.kind == "dummy" || depth > kDeepestStack) {
        return;
    }
    if (is_stacked(device) && devices().contains(device.lower)) {
        add_lowest(device.lower, depth + 1);
    } else if (!has_ports(device)) {
        uplinks_.insert(index);
    } else if (!leads_out(index)) {
        // With no hardware among a bridge's ports, the oldest is taken as the way out: containers come later.
        for (const auto& [port_index, port] : devices()) {
            if (port.master == holder_of_ports(device) && !is_one_of(port, {"tun", "openvswitch"}) &&
                (is_one_of(device, {"bond", "team"}) || !leads_out(index))) {
                add_lowest(port_index, depth + 1);
            }
        }
    }
}

void Topology::find_uplinks() {
    for (const auto& [index, device] : devices()) {
        // Hardware under hardware is a virtual function whose packets show on both.
        const auto master = devices().find(device.master);
        if (is_one_of(device, {"", "ipoib"}) && !device.is_loopback &&
            (master == devices().end() || !master->second.kind.empty())) {
            uplinks_.insert(index);
        }
    }
    const auto add_routes_where = [&](auto wanted) {
        for (const auto& route : network_.routes) {
            // A VPN's own socket carries what enters its tun device, and is counted at the real uplink.
            const Device& device = devices().at(route.device);
            if (wanted(route) && (device.kind != "tun" || uplinks_.empty())) {
                add_lowest(route.device);
            }
        }
    };
    add_routes_where(is_default);
    if (uplinks_.empty()) {
        add_routes_where([](const IpRoute& route) { return route.has_gateway; });
    }
    if (uplinks_.empty()) {
        add_routes_where([&](const IpRoute& route) {
            return !is_link_local(route.prefix.address) && devices().at(route.device).kind != "tun";
        });
    }

    std::set<std::string_view> sites_here{""};
    for (const auto& [index, device] : devices()) {
        for (const auto& address : device.addresses) {
            sites_here.insert(leads_out(index) ? sites_.site_of(address) : "");
        }
    }
    add_routes_where([&](const IpRoute& route) {
        return !is_default(route) && !sites_here.contains(sites_.site_of(route.prefix.address));
    });
}

bool Topology::leads_out(int index, int depth) const {
    const Device& device = devices().at(index);
    if (uplinks_.contains(index) || is_tunnel(device)) {
        return true;
    }
    if (depth > kDeepestStack) {
        return false;
    }
    if (has_ports(device)) {
        const int holder = holder_of_ports(device);
        return std::any_of(devices().begin(), devices().end(), [&](const auto& port) {
            return port.second.master == holder && port.second.kind != "openvswitch" &&
                   leads_out(port.first, depth + 1);
        });
    }
    // A configured uplink may be a bridge or a bond above it.
    return uplinks_.contains(device.master) && device.kind.empty()
               ? true
               : device.kind != "veth" && devices().contains(device.lower) && leads_out(device.lower, depth + 1);
}

void Topology::classify_routes() {
    std::map<Prefix, std::string_view> meanings;
    std::map<int, bool> outward;
    for (const auto& [index, device] : devices()) {
        outward[index] = leads_out(index);
    }
    for (const auto& route : network_.routes) {
        // Those whom no rule sends into this VPN reach the same addresses by the uplink.
        if (!route.is_main && opaque_tunnels_.contains(route.device) && !outward[route.device]) {
            continue;
        }
        if (auto& meaning = meanings[route.prefix]; meaning != kLeavesHost) {
            meaning = outward[route.device] || is_default(route) ? kLeavesHost : traffic::kOnHostSite;
        }
    }
    for (const auto& [index, device] : devices()) {
        for (const auto& address : device.addresses) {
            meanings[Prefix{address}] = traffic::kLoopbackSite;
        }
    }
    meanings[Prefix::parse("127.0.0.0/8")] = traffic::kLoopbackSite;
    meanings[Prefix::parse("::1")] = traffic::kLoopbackSite;
    const bool too_many = meanings.size() > Sites::kMaxPrefixes;
    for (const auto& [prefix, meaning] : meanings) {
        if ((meaning != kLeavesHost || !too_many) && routes_.entries().size() < Sites::kMaxPrefixes) {
            routes_.add(std::string(meaning), prefix);
        }
    }
}

std::string_view Topology::site_of_peer(const Address& peer) const {
    if (const auto route = routes_.site_of(peer); traffic::stays_on_host(route)) {
        return route;
    }
    const auto site = sites_.site_of(peer);
    return site.empty() ? traffic::kNoSite : site;
}

std::string_view Topology::site_of_local(const Address& local) const {
    const auto site = sites_.site_of(local);
    return site.empty() || routes_.site_of(local) == traffic::kOnHostSite ? own_site() : site;
}

std::vector<Sites::Entry> Topology::inner_prefixes() const {
    auto entries = routes_.entries();
    std::erase_if(entries, [](const Sites::Entry& entry) { return entry.site == kLeavesHost; });
    return entries;
}

}  // namespace inquest
