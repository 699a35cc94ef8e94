// Turns what the probe reports into the keys of the storage datasets.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "base/address.h"
#include "io/nfs/nfs_abi.h"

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

// "ENOSPC" or "NFS4ERR_GRACE". Empty for zero.
std::string error_name(unsigned error);

// The directory of a request's file, or the file itself for an operation on a directory.
std::string_view folder_of(std::string_view file, std::string_view operation);

// One name for an operation whatever the protocol's version: READ_PLUS is "read".
std::string operation_name(std::string_view kernel_name);

// The owners and paths behind the numbers in a row's subject.
class Subjects {
public:
    struct Subject {
        std::optional<owner> who;  // Nothing if the request began before the probe and carries no credentials.
        std::string mount;
        std::string file;
    };

    // An nfs_name_event and its path.
    void learn(std::span<const char> event);

    Subject find(std::uint64_t subject);

    // Forgets the numbers that no row has used of late. A request in flight uses its numbers in every tick.
    void finish_tick();

private:
    struct Name {
        nfs_name_event head;
        std::string path;
        std::uint64_t used_in_tick;
    };

    const Name* use(std::uint32_t number);

    std::unordered_map<std::uint32_t, Name> names_;
    std::uint64_t tick_ = 0;
};

}  // namespace inquest
