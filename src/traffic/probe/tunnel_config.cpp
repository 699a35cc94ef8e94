#include "traffic/probe/tunnel_config.h"

#include <netinet/in.h>

#include <linux/genetlink.h>
#include <linux/wireguard.h>
#include <linux/xfrm.h>

#include <map>

#include "traffic/probe/netlink_message.h"

namespace inquest {
namespace {

Prefix family_prefix(int family, const Address& address, unsigned bits) {
    return Prefix::around(address, std::min(bits + (family == AF_INET ? 96U : 0U), 128U));
}

std::optional<Address> endpoint_of(const netlink::Attributes& peer) {
    if (const auto v4 = peer.as<sockaddr_in>(WGPEER_A_ENDPOINT); v4.sin_family == AF_INET) {
        return Address::from_bytes(&v4.sin_addr, sizeof v4.sin_addr);
    }
    const auto v6 = peer.as<sockaddr_in6>(WGPEER_A_ENDPOINT);
    return v6.sin6_family == AF_INET6 ? std::optional(Address::from_bytes(&v6.sin6_addr, sizeof v6.sin6_addr))
                                      : std::nullopt;
}

std::uint16_t wireguard_family() {
    std::uint16_t id = 0;
    netlink::dump<genlmsghdr>(NETLINK_GENERIC, {GENL_ID_CTRL, genlmsghdr{.cmd = CTRL_CMD_GETFAMILY, .version = 1}},
                              [&](const genlmsghdr&, const netlink::Attributes& family) {
                                  if (family.text(CTRL_ATTR_FAMILY_NAME) == WG_GENL_NAME) {
                                      id = family.as<std::uint16_t>(CTRL_ATTR_FAMILY_ID);
                                  }
                              });
    return id;
}

Address xfrm_address(int family, const xfrm_address_t& raw) {
    return Address::from_bytes(&raw, family == AF_INET ? 4 : 16);
}

// RFC 4303: the SPI and a sequence number, the cipher's vector, two bytes after the padding, and the check value.
SecurityAssociation describe_association(const xfrm_usersa_info& info, const netlink::Attributes& attributes) {
    SecurityAssociation found{.source = xfrm_address(info.family, info.saddr),
                              .destination = xfrm_address(info.family, info.id.daddr),
                              .device_id = attributes.as<std::uint32_t>(XFRMA_IF_ID),
                              .is_tunnel = info.mode == XFRM_MODE_TUNNEL};
    const auto cipher = attributes.text(XFRMA_ALG_CRYPT);
    std::uint32_t vector_bytes = cipher == "ecb(cipher_null)" ? 0 : 8;
    if (cipher.starts_with("cbc(")) {
        const bool is_64_bit = cipher.starts_with("cbc(des") || cipher == "cbc(blowfish)" || cipher == "cbc(cast5)";
        found.block_bytes = vector_bytes = is_64_bit ? 8 : 16;
    }
    const auto check_bits = attributes.as<xfrm_algo_aead>(XFRMA_ALG_AEAD).alg_icv_len +
                            attributes.as<xfrm_algo_auth>(XFRMA_ALG_AUTH_TRUNC).alg_trunc_len;
    const std::uint32_t ip_bytes = info.family == AF_INET ? 20 : 40;
    found.added_bytes = (found.is_tunnel ? ip_bytes : 0) + (attributes.has(XFRMA_ENCAP) ? 8 : 0) + 8 + vector_bytes +
                        2 + check_bits / 8;
    return found;
}

}  // namespace

std::vector<WireGuardPeer> read_wireguard(int device) {
    netlink::Request request(wireguard_family(), genlmsghdr{.cmd = WG_CMD_GET_DEVICE, .version = WG_GENL_VERSION});
    mnl_attr_put_u32(request.message(), WGDEVICE_A_IFINDEX, device);
    std::vector<WireGuardPeer> peers;
    std::string last_public_key;
    netlink::dump<genlmsghdr>(NETLINK_GENERIC, request, [&](const genlmsghdr&, const netlink::Attributes& answer) {
        for (const auto& peer : answer.list(WGDEVICE_A_PEERS)) {
            // A long list of prefixes goes on in the next message.
            if (peers.empty() || peer.bytes(WGPEER_A_PUBLIC_KEY) != last_public_key) {
                last_public_key = peer.bytes(WGPEER_A_PUBLIC_KEY);
                peers.push_back({endpoint_of(peer)});
            }
            for (const auto& allowed : peer.list(WGPEER_A_ALLOWEDIPS)) {
                const int family = allowed.as<std::uint16_t>(WGALLOWEDIP_A_FAMILY);
                peers.back().allowed.push_back(
                    family_prefix(family, netlink::family_address(family, allowed.bytes(WGALLOWEDIP_A_IPADDR)),
                                  allowed.as<std::uint8_t>(WGALLOWEDIP_A_CIDR_MASK)));
            }
        }
    });
    return peers;
}

IpsecConfig read_ipsec() {
    IpsecConfig config;
    netlink::dump<xfrm_usersa_info>(NETLINK_XFRM, netlink::Request(XFRM_MSG_GETSA),
                                    [&](const xfrm_usersa_info& info, const netlink::Attributes& attributes) {
                                        if (info.id.proto == IPPROTO_ESP && info.id.spi != 0) {
                                            config.associations.push_back(describe_association(info, attributes));
                                        }
                                    });
    std::multimap<std::uint32_t, IpsecPolicy> by_priority;
    netlink::dump<xfrm_userpolicy_info>(
        NETLINK_XFRM, netlink::Request(XFRM_MSG_GETPOLICY),
        [&](const xfrm_userpolicy_info& info, const netlink::Attributes& attributes) {
            const auto first = attributes.as<xfrm_user_tmpl>(XFRMA_TMPL);
            if (info.dir != XFRM_POLICY_OUT || !attributes.has(XFRMA_TMPL)) {
                return;
            }
            const auto& selector = info.sel;
            by_priority.emplace(
                info.priority,
                IpsecPolicy{
                    family_prefix(selector.family, xfrm_address(selector.family, selector.daddr), selector.prefixlen_d),
                    selector.proto, attributes.as<std::uint32_t>(XFRMA_IF_ID),
                    first.mode == XFRM_MODE_TUNNEL ? std::optional(xfrm_address(first.family, first.id.daddr))
                                                   : std::nullopt});
        });
    for (const auto& [priority, policy] : by_priority) {
        config.policies.push_back(policy);
    }
    return config;
}

}  // namespace inquest
