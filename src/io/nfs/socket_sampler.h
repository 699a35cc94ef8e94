#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "base/periodic.h"
#include "io/nfs/probe.h"

namespace inquest {

// Reads chosen sockets at random moments, about sixty times a second. That shows how long data is on its way with
// no hook on the packet path. It sleeps while none is chosen.
class SocketSampler {
public:
    static constexpr std::size_t kMostSockets = 64;

    // By the address of the transport.
    using Samples = std::map<std::uint64_t, std::vector<rpc_socket>>;

    explicit SocketSampler(const NfsProbe& probe);
    ~SocketSampler();

    Samples take();
    void choose(std::vector<rpc_row> connections);

private:
    void sample_while_chosen();

    const NfsProbe& probe_;
    std::mutex mutex_;
    std::vector<rpc_row> chosen_;
    Samples samples_;
    Periodic thread_;
};

}  // namespace inquest
