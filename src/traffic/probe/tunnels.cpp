#include "traffic/probe/tunnels.h"

#include <netinet/in.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

namespace inquest {
namespace {

// UDP, a header of 16 bytes, and a tag of 16.
constexpr int kWireGuardBytes = 8 + 16 + 16;

bool is_whole(const traffic_key& key) {
    return key.flow.detail < DETAIL_NO_PEER;
}

}  // namespace

traffic_counts Tunnel::on_wire(traffic_counts inside) const {
    for (const int way : {SENT, RECEIVED}) {
        const std::int64_t low = static_cast<std::int32_t>(inside.padding[way]);
        const std::int64_t high = (inside.padding[way] - low) >> 32;
        inside.bytes[way] +=
            std::llround(added_bytes * static_cast<double>(inside.packets[way])) + (padding == Padding::wireguard ? low
                                                                                    : padding == Padding::esp     ? high
                                                                                                                  : 0);
    }
    return inside;
}

template <class Answer>
bool Tunnels::Cached<Answer>::refresh(const auto& read) {
    constexpr std::int64_t kTimesItsCost = 200;
    constexpr std::int64_t kLongestNs = 10 * kNsPerSecond;
    const auto began_ns = monotonic_ns();
    if (began_ns < stale_at_ns) {
        return false;
    }
    try {
        answer = read();
    } catch (const Error& error) {
        // The device may have gone since. Rows that needed the answer are reported as untraced.
        log_debug(error.what());
    }
    stale_at_ns = began_ns + std::clamp((monotonic_ns() - began_ns) * kTimesItsCost, kNsPerSecond / 2, kLongestNs);
    return true;
}

const IpsecConfig& Tunnels::ipsec() {
    if (ipsec_.refresh(readers_.ipsec)) {
        const auto& all = ipsec_.answer.associations;
        esp_block_bytes_ = all.empty() ? 0 : std::ranges::max(all, {}, &SecurityAssociation::block_bytes).block_bytes;
    }
    return ipsec_.answer;
}

Tunnel Tunnels::through_wireguard(int device, const Address& peer) {
    auto& cached = wireguard_[device];
    cached.refresh([&] {
        std::map<Prefix, std::optional<Address>> endpoints;
        for (const auto& each : readers_.wireguard(device)) {
            for (const auto& prefix : each.allowed) {
                endpoints[prefix] = each.endpoint;
            }
        }
        return endpoints;
    });
    for (int bits = 128; bits >= (peer.is_v4() ? 96 : 0); --bits) {
        if (const auto found = cached.answer.find(Prefix::around(peer, bits)); found != cached.answer.end()) {
            const auto& endpoint = found->second;
            return {endpoint, device, (endpoint && endpoint->is_v4() ? 20. : 40.) + kWireGuardBytes,
                    Tunnel::Padding::wireguard};
        }
    }
    return {.device = device};
}

Tunnel Tunnels::through_ipsec(const Address& far_end) {
    for (const auto& each : ipsec().associations) {
        if (each.destination == far_end || each.source == far_end) {
            // Transport mode pads what follows the IP header, which the probe's sum does not leave out.
            const bool is_summed =
                each.block_bytes == counted_block_bytes_ && (each.is_tunnel || each.block_bytes == kUsualEspBlockBytes);
            return {.far_end = far_end,
                    .added_bytes = each.added_bytes + (is_summed ? 0 : (each.block_bytes - 1) / 2.),
                    .padding = is_summed ? Tunnel::Padding::esp : Tunnel::Padding::none};
        }
    }
    return {far_end};
}

Tunnel Tunnels::through_device(int index, const Topology& topology, const Address& peer) {
    // It may have gone since it carried these packets.
    if (!topology.devices().contains(index)) {
        return wireguard_.contains(index) ? through_wireguard(index, peer) : Tunnel{.device = index};
    }
    const Device& device = topology.devices().at(index);
    if (device.kind == "wireguard") {
        return through_wireguard(device.index, peer);
    }
    if (device.far_end) {
        return through_ipsec(*device.far_end);
    }
    if (device.ipsec_id != 0) {
        for (const auto& policy : ipsec().policies) {
            if (policy.device_id == device.ipsec_id && policy.far_end && policy.peers.contains(peer)) {
                return through_ipsec(*policy.far_end);
            }
        }
    }
    return {.device = device.index};
}

// A policy may also ask for a source, a port or a mark that the rows do not have. So it counts only if the uplinks
// carried IPsec with its far end, and nothing in clear with the peer.
void Tunnels::learn_policies(const KernelRows& rows) {
    std::set<Peer> peers;
    for (const auto& [key, counts] : rows) {
        const flow& path = key.flow;
        if (!is_whole(key) || (path.traits & TRAIT_IPSEC) != 0) {
            continue;
        }
        if (key.owner.program == PROGRAM_UPLINK) {
            plain_peers_.see({address_of(path.peer), path.protocol});
        } else if (!is_of_device(key) && path.protocol != IPPROTO_ESP) {
            peers.emplace(outer_peer(path), path.protocol);
        }
    }
    const auto& policies = ipsec().policies;
    for (const auto& [peer, protocol] : peers) {
        if (plain_peers_.contains({peer, protocol}) || tunnels_.is_fresh({peer, protocol})) {
            continue;
        }
        const auto found = std::ranges::find_if(policies, [&](const IpsecPolicy& policy) {
            return policy.device_id == 0 && (policy.protocol == 0 || policy.protocol == protocol) &&
                   ipsec_peers_.contains(policy.far_end.value_or(peer)) && policy.peers.contains(peer);
        });
        if (found != policies.end()) {
            tunnels_.see({peer, protocol}, through_ipsec(found->far_end.value_or(peer)));
        }
    }
}

// A rule may send one user through a tunnel and another past it, and a tunnel that ends leaves its peers to the uplink.
void Tunnels::learn_bypasses(const KernelRows& rows) {
    for (const auto& [key, counts] : rows) {
        const flow& path = key.flow;
        const Peer peer{address_of(path.peer), path.protocol};
        if (key.owner.program == PROGRAM_UPLINK && is_whole(key) && path.port == 0 && path.traits == 0 &&
            tunnels_.contains(peer)) {
            bypassing_.see({address_of(path.local), peer});
        }
    }
}

const Tunnel* Tunnels::find(const Address& local, const Address& peer, std::uint8_t protocol) const {
    const Pair pair{local, {peer, protocol}};
    return bypassing_.contains(pair) && !inside_.contains(pair) ? nullptr : tunnels_.find(pair.second);
}

void Tunnels::learn(const KernelRows& rows, const Topology& topology, std::uint32_t counted_block_bytes) {
    tunnels_.start_tick();
    inside_.start_tick();
    bypassing_.start_tick();
    ipsec_peers_.start_tick();
    plain_peers_.start_tick();
    counted_block_bytes_ = counted_block_bytes;
    esp_block_bytes_.reset();

    for (const auto& [key, counts] : rows) {
        const flow& path = key.flow;
        if (!is_of_device(key) || !is_whole(key)) {
            continue;
        }
        const Peer inside{address_of(path.peer), path.protocol};
        const bool is_ipsec = (path.traits & TRAIT_IPSEC) != 0;
        if (key.owner.program == PROGRAM_TUNNEL || path.port != 0) {
            inside_.see({address_of(path.local), inside});
        }
        if (key.owner.program == PROGRAM_UPLINK) {
            if (is_ipsec) {
                ipsec_peers_.see(inside.first);
            } else if (path.port != 0) {
                tunnels_.see(inside, {.far_end = outer_peer(path), .added_bytes = static_cast<double>(path.port)});
            }
        } else if (is_ipsec) {
            tunnels_.see(inside, through_ipsec(outer_peer(path)));
        } else {
            auto tunnel = through_device(static_cast<int>(key.owner.cgroup), topology, outer_peer(path));
            tunnel.added_bytes += path.port;
            tunnels_.see(inside, tunnel);
        }
    }
    if (!ipsec_peers_.empty()) {
        learn_policies(rows);
    }
    if (!tunnels_.empty()) {
        learn_bypasses(rows);
    }
    std::erase_if(wireguard_, [&](const auto& entry) { return !topology.devices().contains(entry.first); });
}

}  // namespace inquest
