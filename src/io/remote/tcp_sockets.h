#pragma once

#include <vector>

#include "bpf/handles.h"
#include "io/remote/socket_sampler.h"

struct sockets_bpf;

namespace inquest {

// The length of the kernel's clock tick.
std::uint64_t jiffy_ns();

// sockets.bpf.c, loaded.
class TcpSockets {
public:
    TcpSockets();

    // Its `state.is_tcp` is zero unless the socket is still connected.
    tcp_reading read(const tcp_endpoint& endpoint, ReadingThread thread) const;

    // In the agent's network namespace. It walks the kernel's whole table.
    std::vector<tcp_endpoint> of_kernel() const;

private:
    static void destroy(sockets_bpf* skeleton);

    Handle<sockets_bpf, destroy> skeleton_;
    BpfLink iterator_;
};

}  // namespace inquest
