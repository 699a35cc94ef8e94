#pragma once

#include "traffic/probe/kernel_rows.h"
#include "traffic/probe/recent.h"

namespace inquest {

// Finds the conversations between containers and VMs of this host whose addresses are those of the outside network,
// as on a macvlan, an ipvlan or a bridge with the uplink. No route of the host tells of them.
class Guests {
public:
    // Only a macvlan or an ipvlan hands a neighbour its packets through the uplink's receive path.
    void learn(const KernelRows& rows, bool has_stacked_guests);

    // For an owner's row.
    bool stays_inside(const Address& local, const Address& peer) const {
        return inside_.contains(pair_of(local, peer));
    }

    // For an uplink's row.
    bool only_passed_uplink(const Address& local, const Address& peer) const {
        return looped_.contains(pair_of(local, peer));
    }

private:
    using Pair = std::pair<Address, Address>;
    static Pair pair_of(const Address& a, const Address& b) { return a < b ? Pair{a, b} : Pair{b, a}; }

    Recent<Address> addresses_{60};
    Recent<Address> sent_out_to_;
    Recent<Pair> inside_;
    Recent<Pair> looped_{60};  // A closed connection's last packets have no socket, and may come late.
};

}  // namespace inquest
