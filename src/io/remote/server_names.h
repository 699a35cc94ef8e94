#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/address.h"
#include "io/remote/rpc_abi.h"

namespace inquest {

// Nothing for a server behind a Unix socket.
std::optional<Address> address_of(const rpc_peer& peer);
std::uint16_t port_of(const rpc_peer& peer);
std::string address_text(const rpc_peer& peer);

// A proxy on this host, such as stunnel, answers a handshake in the server's place.
bool is_local_proxy(const rpc_peer& peer);

// A server is named by its address. Servers that share one are told apart by port, or by network namespace.
class ServerNames {
public:
    ServerNames();

    std::uint32_t own_namespace() const { return own_namespace_; }

    // With all connections of a tick.
    void learn(std::span<const rpc_row> connections);

    std::string name(const rpc_peer& peer, std::uint32_t network_namespace,
                     std::uint32_t program = RPC_PROGRAM_NFS) const;

private:
    std::uint32_t own_namespace_;
    std::map<std::string, std::uint32_t> holders_;  // The namespace in which an address goes by its plain name.
};

}  // namespace inquest
