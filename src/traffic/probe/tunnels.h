#pragma once

#include <functional>

#include "traffic/probe/kernel_rows.h"
#include "traffic/probe/recent.h"
#include "traffic/probe/topology.h"
#include "traffic/probe/tunnel_config.h"

namespace inquest {

// Where packets to an address inside a tunnel really go, and what the tunnel adds to each.
struct Tunnel {
    enum class Padding { none, wireguard, esp };

    std::optional<Address> far_end;  // Unknown if a daemon carries the packets, among other cases.
    int device = 0;
    double added_bytes = 0;
    Padding padding = Padding::none;

    traffic_counts on_wire(traffic_counts inside) const;
};

// Learns from each tick's rows which peers lie behind a tunnel. Routes alone cannot tell: rules, marks and policies
// override them.
class Tunnels {
public:
    struct Readers {
        std::function<std::vector<WireGuardPeer>(int device)> wireguard;
        std::function<IpsecConfig()> ipsec;
    };

    explicit Tunnels(Readers readers) : readers_(std::move(readers)) {}

    // `counted_block_bytes` is the block by which the probe has summed ESP's padding.
    void learn(const KernelRows& rows, const Topology& topology, std::uint32_t counted_block_bytes);

    const Tunnel* find(const Address& local, const Address& peer, std::uint8_t protocol) const;

    // If this tick asked the kernel about IPsec: the block of its ciphers, or 0 if it has none.
    std::optional<std::uint32_t> esp_block_bytes() const { return esp_block_bytes_; }

private:
    using Peer = std::pair<Address, std::uint8_t>;
    using Pair = std::pair<Address, Peer>;  // With the local address.

    // An answer of the kernel. One that is costly to get is kept for longer.
    template <class Answer>
    struct Cached {
        Answer answer;
        std::int64_t stale_at_ns = 0;

        bool refresh(const auto& read);
    };

    const IpsecConfig& ipsec();
    Tunnel through_wireguard(int device, const Address& peer);
    Tunnel through_ipsec(const Address& far_end);
    Tunnel through_device(int index, const Topology& topology, const Address& peer);
    void learn_bypasses(const KernelRows& rows);
    void learn_policies(const KernelRows& rows);

    Readers readers_;
    std::uint32_t counted_block_bytes_ = kUsualEspBlockBytes;
    std::optional<std::uint32_t> esp_block_bytes_;
    std::map<int, Cached<std::map<Prefix, std::optional<Address>>>> wireguard_;
    Cached<IpsecConfig> ipsec_;
    Recent<Peer, Tunnel> tunnels_;
    Recent<Pair> inside_;
    Recent<Pair> bypassing_;  // Seen in clear on an uplink, though the peer lies behind a tunnel.
    Recent<Address> ipsec_peers_;
    Recent<Peer> plain_peers_;  // Kept only while there are IPsec peers.
};

}  // namespace inquest
