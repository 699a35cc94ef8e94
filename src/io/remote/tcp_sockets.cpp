#include "io/remote/tcp_sockets.h"

#include <unistd.h>

#include <bit>
#include <ctime>

#include "sockets.skel.h"

namespace inquest {

std::uint64_t jiffy_ns() {
    timespec resolution{};
    ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return resolution.tv_nsec;
}

TcpSockets::TcpSockets()
    : skeleton_(load_skeleton<sockets_bpf>("socket", [](sockets_bpf& probe) { probe.rodata->jiffy_ns = jiffy_ns(); })
                    .release()),
      iterator_(attach(skeleton_->progs.list_sockets)) {}

void TcpSockets::destroy(sockets_bpf* skeleton) {
    sockets_bpf::destroy(skeleton);
}

tcp_reading TcpSockets::read(const tcp_endpoint& endpoint, ReadingThread thread) const {
    const auto place = static_cast<__u64>(thread);
    run_once(skeleton_->progs.read_socket, std::array<__u64, 4>{endpoint.socket, endpoint.source_port,
                                                                std::bit_cast<__u16>(endpoint.server.port), place});
    return skeleton_->bss->readings[place];
}

std::vector<tcp_endpoint> TcpSockets::of_kernel() const {
    const Fd listing(bpf_iter_create(bpf_link__fd(iterator_.get())));
    if (!listing) {
        throw bpf_error("list the kernel's sockets", errno);
    }
    std::vector<tcp_endpoint> all;
    for (tcp_endpoint one{}; ::read(listing.get(), &one, sizeof one) == sizeof one;) {
        all.push_back(one);
    }
    return all;
}

}  // namespace inquest
