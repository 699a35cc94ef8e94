#include "io/remote/handshakes.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "base/clock.h"

namespace inquest {
namespace {

constexpr std::size_t kMostAttempts = 16;
constexpr std::int64_t kHandshakeTimeoutNs = 7 * kNsPerSecond / 2;  // After the third SYN.
constexpr std::int64_t kForgetNs = 2 * kHour * kNsPerSecond;

// Gives 0 once the attempt is under way, else the reason.
int begin_connecting(const Fd& socket, const Address& server, std::uint16_t port) {
    int status = 0;
    if (server.is_v4()) {
        sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {}, .sin_zero = {}};
        std::memcpy(&address.sin_addr, &server.bytes[12], sizeof address.sin_addr);
        status = connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
    } else {
        sockaddr_in6 address{};
        address.sin6_family = AF_INET6;
        address.sin6_port = htons(port);
        std::memcpy(&address.sin6_addr, server.bytes.data(), sizeof address.sin6_addr);
        status = connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
    }
    return status == 0 || errno == EINPROGRESS ? 0 : errno;
}

}  // namespace

void Handshakes::start(const Address& server, std::uint16_t port, std::int64_t now_ns) {
    // Ticks are not exactly a second apart.
    constexpr std::int64_t kSlackNs = kNsPerSecond / 10;
    auto& known = servers_[server];
    const bool is_due = known.started_ns == 0 || now_ns - known.started_ns >= least_gap_ns_ - kSlackNs;
    if (known.attempt || !is_due || attempts_ >= kMostAttempts) {
        return;
    }
    known.started_ns = now_ns;
    Fd attempt(socket(server.is_v4() ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // What this host itself forbids says nothing about the server.
    if (attempt && begin_connecting(attempt, server, port) == 0) {
        known.attempt = std::move(attempt);
        ++attempts_;
    }
}

void Handshakes::collect(std::int64_t now_ns) {
    std::erase_if(servers_, [&](const auto& entry) {
        return !entry.second.attempt && now_ns - entry.second.started_ns > kForgetNs;
    });
    for (auto& [address, server] : servers_) {
        tcp_info state{};
        socklen_t size = sizeof state;
        if (!server.attempt || getsockopt(server.attempt.get(), IPPROTO_TCP, TCP_INFO, &state, &size) != 0) {
            continue;
        }
        if (state.tcpi_state == TCP_SYN_SENT && now_ns - server.started_ns < kHandshakeTimeoutNs) {
            continue;
        }
        if (state.tcpi_rtt > 0) {
            // The kernel timed it, so how late this thread looks does not matter.
            server.latest = {Handshake::Outcome::answered, server.started_ns, state.tcpi_rtt * 1e3};
        } else if (state.tcpi_state == TCP_SYN_SENT) {
            server.latest = {Handshake::Outcome::silent, server.started_ns};
        } else if (state.tcpi_state == TCP_CLOSE) {
            server.latest = {Handshake::Outcome::refused, server.started_ns};
        }
        server.attempt = Fd();
        --attempts_;
    }
}

std::optional<Handshake> Handshakes::latest(const Address& server) const {
    const auto found = servers_.find(server);
    return found == servers_.end() ? std::nullopt : found->second.latest;
}

}  // namespace inquest
