#pragma once

#include <mutex>

#include "io/remote/connections.h"
#include "io/remote/tcp_sockets.h"

namespace inquest {

// Splits the time of a client whose probe sees requests, and knows only which sockets they use.
class TcpConnections {
public:
    // One server, reached through one socket or several.
    struct Path {
        std::string server;
        tcp_endpoint first{};  // It names the address, also while no socket is connected.
        std::vector<tcp_endpoint> sockets;

        // Where in the stream the last whole reply ended, if the probe knows. Zero after a quick one.
        __u32* replies_end = nullptr;
    };

    // By the `connection` of the requests.
    using Paths = std::map<std::uint64_t, Path>;

    // `program` is RPC_PROGRAM_NFS or RPC_PROGRAM_OF_DISKS.
    TcpConnections(std::string protocol, std::uint32_t program, const StorageConfig& config);

    const TcpSockets& sockets() const { return sockets_; }
    void reconfigure(const StorageConfig& config) { connections_.reconfigure(config); }

    ServerSplits judge(const Paths& paths, std::span<const Requests> requests, const ServerHabits& habits,
                       Frame& frame);

private:
    struct Followed {
        Path path;
        std::uint32_t connects = 0;
        std::uint32_t segments_in = 0;
        std::uint32_t segments_a_tick = 0;
        std::int64_t seen_ns = 0;
    };

    void follow(const Paths& paths);
    rpc_socket read(const rpc_row& row, ReadingThread thread);

    std::string protocol_;
    std::uint32_t program_;
    TcpSockets sockets_;
    std::mutex mutex_;
    std::map<std::uint64_t, Followed> followed_;
    Connections connections_;
};

}  // namespace inquest
