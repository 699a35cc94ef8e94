#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "base/periodic.h"
#include "io/remote/rpc_abi.h"

namespace inquest {

// Each thread that reads sockets has its own place for the answer.
enum class ReadingThread { ticking, sampling };

using SocketReader = std::function<rpc_socket(const rpc_row& connection, ReadingThread thread)>;

// Reads chosen sockets at random moments, about sixty times a second. That shows how long data is on its way with
// no hook on the packet path. It sleeps while none is chosen.
class SocketSampler {
public:
    static constexpr std::size_t kMostSockets = 64;

    // By the transport.
    using Samples = std::map<std::uint64_t, std::vector<rpc_socket>>;

    explicit SocketSampler(SocketReader read);
    ~SocketSampler();

    Samples take();
    void choose(std::vector<rpc_row> connections);

private:
    void sample_while_chosen();

    SocketReader read_;
    std::mutex mutex_;
    std::vector<rpc_row> chosen_;
    Samples samples_;
    Periodic thread_;
};

}  // namespace inquest
