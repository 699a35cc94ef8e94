#pragma once

#include "io/libnfs/paths.h"
#include "io/libnfs/probe.h"
#include "io/remote/tcp_connections.h"

namespace inquest {

// Turns what the probe has counted into rows.
class LibnfsCalls {
public:
    LibnfsCalls(std::string protocol, LibnfsProbe& probe, const StorageConfig& config);

    void reconfigure(const StorageConfig& config);

    // Returns false if some call could not be read.
    bool collect(Tick& tick);

private:
    void take_event(std::span<const char> bytes);
    void name(Requests& requests, Tally::Key key, TcpConnections::Paths& used);

    std::string protocol_;
    LibnfsProbe& probe_;
    Interned files_;
    Interned connection_numbers_;
    HandlePaths paths_;
    ServerNames servers_;
    TcpConnections connections_;
    ServerHabits habits_;
    Seconds used_at_ = 0;
};

}  // namespace inquest
