// One tick's rows as the kernel counted them.
#pragma once

#include <utility>
#include <vector>

#include "base/address.h"
#include "traffic/probe/traffic_abi.h"

namespace inquest {

using KernelRows = std::vector<std::pair<traffic_key, traffic_counts>>;

inline Address address_of(const ip_address& raw) {
    return Address::from_bytes(&raw, sizeof raw);
}

// The peer after NAT, or outside a tunnel that the row's own hook could see into.
inline Address outer_peer(const flow& path) {
    return address_of((path.wire_peer.halves[0] | path.wire_peer.halves[1]) != 0 ? path.wire_peer : path.peer);
}

inline bool is_of_device(const traffic_key& key) {
    return key.owner.program == PROGRAM_UPLINK || key.owner.program == PROGRAM_TUNNEL;
}

}  // namespace inquest
