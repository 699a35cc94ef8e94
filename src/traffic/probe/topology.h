#pragma once

#include <set>

#include "core/sites.h"
#include "traffic/probe/netlink.h"

namespace inquest {

// It hands the device below its packets without a pass through the receive path of its own.
bool is_stacked(const Device& device);

// What the host's devices and routes mean for counting.
class Topology {
public:
    // `uplink_patterns` are globs of device names; without any, the uplinks are found from the routes.
    // `sees_stacked` is whether a hook can tell what a VLAN or a macvlan receives; if not, the device below stands in.
    Topology(HostNetwork network, Sites sites, const std::vector<std::string>& uplink_patterns, bool sees_stacked);

    const std::map<int, Device>& devices() const { return network_.devices; }

    // The lowest devices that lead off the host, so that a packet crosses exactly one.
    const std::set<int>& uplinks() const { return uplinks_; }
    const std::set<int>& taps() const { return taps_; }

    // Those whose packets the uplinks do not show as they are inside: WireGuard, IPsec and tun devices.
    const std::set<int>& opaque_tunnels() const { return opaque_tunnels_; }

    // A configured site, or one of the names in model/datasets.h.
    std::string_view site_of_peer(const Address& peer) const;

    // Whatever the routes say. Empty if no site has the address.
    std::string_view configured_site(const Address& address) const { return sites_.site_of(address); }

    // A container's address is in no site: it gets the host's.
    std::string_view site_of_local(const Address& local) const;
    std::string_view own_site() const { return own_site_; }

    // Those by which other hosts know this one.
    const std::vector<Address>& own_addresses() const { return own_addresses_; }

    // Prefixes whose packets stay on this host, each with the name of why.
    std::vector<Sites::Entry> inner_prefixes() const;

private:
    void add_lowest(int index, int depth = 0);
    int holder_of_ports(const Device& device) const;
    void find_uplinks();
    bool leads_out(int index, int depth = 0) const;
    void classify_routes();

    HostNetwork network_;
    Sites sites_;
    Sites routes_;
    std::set<int> uplinks_;
    std::set<int> taps_;
    std::set<int> opaque_tunnels_;
    std::string own_site_;
    std::vector<Address> own_addresses_;
};

}  // namespace inquest
