// Where WireGuard and IPsec send what they encrypt, and how much they add. The kernel's answers hold keys too, which
// are never copied.
#pragma once

#include <optional>
#include <vector>

#include "base/address.h"

namespace inquest {

struct WireGuardPeer {
    std::optional<Address> endpoint;
    std::vector<Prefix> allowed;
};

std::vector<WireGuardPeer> read_wireguard(int device);

// Every cipher but those in CBC mode pads to it.
constexpr std::uint32_t kUsualEspBlockBytes = 4;

struct SecurityAssociation {
    Address source;
    Address destination;
    std::uint32_t device_id = 0;
    bool is_tunnel = false;
    std::uint32_t added_bytes = 0;  // Without the padding.
    std::uint32_t block_bytes = kUsualEspBlockBytes;
};

// One that encrypts outgoing packets.
struct IpsecPolicy {
    Prefix peers;
    std::uint8_t protocol = 0;  // 0 for any.
    std::uint32_t device_id = 0;
    std::optional<Address> far_end;  // None in transport mode.
};

struct IpsecConfig {
    std::vector<SecurityAssociation> associations;
    std::vector<IpsecPolicy> policies;  // The one that wins first.
};

IpsecConfig read_ipsec();

}  // namespace inquest
