// A gateway that runs an agent sees, without an owner, the bytes of the hosts behind it.
#pragma once

#include "links/ledger/join.h"

namespace inquest::ledger {

// What a gateway saw on its inner side, where the local address is the far end's. Its outer side has the same bytes.
bool is_inner_leg(const Usage& usage, const Places& places);

// With NAT, the far end takes those bytes for the gateway's own. Where the hosts count for themselves, this gives their
// sightings the gateway's place, and takes as many bytes off the gateway's. Where that cannot be told, it sets
// the gateway's `repeated_bytes`.
//
// `ownerless` are all rows without an owner.
void see_through_nat(std::vector<Sighting>& sightings, std::span<const Usage> ownerless, const Places& places);

// With NAT at both ends, as from behind a gateway to a load balancer, client and server each see a stranger. If both
// moved about as much on one port, this sets the `repeated_bytes` of the servers' transfers.
void mark_hidden_at_both_ends(std::vector<Transfer>& transfers);

// With a tunnel, the gateway's outer packets hold what either end may have counted itself. This takes that off them.
void see_through_tunnels(std::vector<Sighting>& sightings, std::span<const Usage> ownerless, const SitePair& pair,
                         const Places& places, const Names& watched);

}  // namespace inquest::ledger
