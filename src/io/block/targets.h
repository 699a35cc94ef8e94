#pragma once

#include "io/block/devices.h"
#include "io/remote/requesters.h"
#include "io/remote/tcp_connections.h"

namespace inquest {

// The iSCSI and NVMe targets that disks are reached at over TCP.
class Targets {
public:
    Targets(const std::string& protocol, const StorageConfig& config, bool is_confined);

    void reconfigure(const StorageConfig& config) { connections_.reconfigure(config); }

    // The number of its connection, for this tick's requests.
    std::uint64_t use(const BlockDevice& device);

    // Also has the bytes on the wire charged to those who made the requests.
    ServerSplits judge(std::span<Requests> requests, const ServerHabits& habits, Tick& tick);

private:
    struct Target {
        std::uint64_t number = 0;
        std::vector<Portal> portals;
        TcpConnections::Path path;
        Seconds looked_at = 0;
        bool is_used = false;
    };

    void find_sockets(Seconds now);

    TcpConnections connections_;
    std::map<std::string, Target> targets_;
    bool is_confined_;
    std::map<std::uint16_t, std::shared_ptr<Requesters>> requesters_;  // By port. A step may outlive this.
};

}  // namespace inquest
