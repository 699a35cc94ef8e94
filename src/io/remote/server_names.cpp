#include "io/remote/server_names.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/core.h>

#include "core/dataset.h"
#include "core/own_host.h"

namespace inquest {
namespace {

constexpr std::uint16_t kNfsPort = 2049;
constexpr std::uint16_t kNfsOverRdmaPort = 20049;

}  // namespace

std::optional<Address> address_of(const rpc_peer& peer) {
    switch (peer.family) {
        case AF_INET: return Address::from_bytes(peer.ipv4, sizeof peer.ipv4);
        case AF_INET6: return Address::from_bytes(peer.ipv6, sizeof peer.ipv6);
        default: return std::nullopt;
    }
}

std::uint16_t port_of(const rpc_peer& peer) {
    return static_cast<std::uint16_t>(peer.port[0] << 8 | peer.port[1]);
}

std::string address_text(const rpc_peer& peer) {
    const auto address = address_of(peer);
    return address ? address->text() : std::string(peer.family == AF_UNIX ? "(local)" : kOverflow);
}

bool is_local_proxy(const rpc_peer& peer) {
    return is_on_own_host(address_text(peer)) && (port_of(peer) != kNfsPort || ::access("/sys/module/nfsd", F_OK) != 0);
}

ServerNames::ServerNames() {
    struct stat status{};
    own_namespace_ = ::stat("/proc/self/ns/net", &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

void ServerNames::learn(std::span<const rpc_row> connections) {
    std::map<std::string, std::uint32_t> holders;
    for (const auto& row : connections) {
        if (row.program == RPC_PROGRAM_NFS) {
            const auto address = address_text(row.server);
            const auto earlier = holders_.find(address);
            auto& holder = holders.try_emplace(address, row.network_namespace).first->second;
            const bool had_it = earlier != holders_.end() && earlier->second == row.network_namespace;
            if (row.network_namespace == own_namespace_ || (had_it && holder != own_namespace_)) {
                holder = row.network_namespace;
            }
        }
    }
    holders_ = std::move(holders);
}

std::string ServerNames::name(const rpc_peer& peer, std::uint32_t network_namespace, std::uint32_t program) const {
    auto name = address_text(peer);
    const auto holder = holders_.find(name);
    const auto port = port_of(peer);
    const bool is_usual_port = port == kNfsPort || (port == kNfsOverRdmaPort && !is_on_own_host(name));
    if (address_of(peer) && !is_usual_port && (program == RPC_PROGRAM_NFS || program == RPC_PROGRAM_NFS_ACL)) {
        name = fmt::format(fmt::runtime(peer.family == AF_INET6 ? "[{}]:{}" : "{}:{}"), name, port);
    }
    return holder == holders_.end() || holder->second == network_namespace
               ? name
               : fmt::format("{}%{}", name, network_namespace);
}

}  // namespace inquest
