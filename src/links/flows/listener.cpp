#include "links/flows/listener.h"

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.h"

namespace inquest::flows {
namespace {

// Exporters send in bursts, when their caches expire.
constexpr int kReceiveBufferBytes = 16 << 20;
constexpr int kDatagramsAtOnce = 256;

template <class SocketAddress>
bool bind_to(const Fd& socket, const SocketAddress& address) {
    return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// On failure it returns no socket, and errno says why.
Fd bound_socket(const ListenAddress& where) {
    const bool is_v4 = where.address.is_v4();
    Fd socket(::socket(is_v4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(where.port)};
    sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(where.port)};
    std::memcpy(&four.sin_addr, &where.address.bytes[12], 4);
    std::memcpy(&six.sin6_addr, where.address.bytes.data(), 16);
    return socket && (is_v4 ? bind_to(socket, four) : bind_to(socket, six)) ? std::move(socket) : Fd();
}

Fd open_data_socket(const ListenAddress& where) {
    auto socket = bound_socket(where);
    if (!socket) {
        const int code = errno;
        throw system_error("listen for flow records on " + where.text(), code,
                           "[flows] listen needs a free UDP port, of 1024 or more for the packaged hub");
    }
    if (::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUFFORCE, &kReceiveBufferBytes, sizeof(int)) != 0) {
        ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &kReceiveBufferBytes, sizeof(int));
    }
    return socket;
}

// An abstract name belongs to the network namespace, as the UDP address does.
sockaddr_un status_address(const ListenAddress& where) {
    sockaddr_un address{.sun_family = AF_UNIX};
    ("inquest flows " + where.text()).copy(&address.sun_path[1], sizeof address.sun_path - 1);
    return address;
}

}  // namespace

Listener::Listener(const ListenAddress& where)
    : data_(open_data_socket(where)),
      status_(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      buffer_(UINT16_MAX, '\0') {
    if (!bind_to(status_, status_address(where)) || ::listen(status_.get(), 4) != 0) {
        status_ = {};
    }
}

bool Listener::is_on_this_host(const ListenAddress& where) {
    return bound_socket({where.address, 0}) || errno != EADDRNOTAVAIL;
}

std::uint32_t Listener::receive(const std::function<void(const Datagram&)>& take) {
    for (int count = 0; count < kDatagramsAtOnce; ++count) {
        union {
            sockaddr_in6 six;
            sockaddr_in four;
        } from{};
        socklen_t from_size = sizeof from;
        const auto size =
            ::recvfrom(data_.get(), buffer_.data(), buffer_.size(), 0, reinterpret_cast<sockaddr*>(&from), &from_size);
        if (size < 0) {
            break;
        }
        take({from.six.sin6_family == AF_INET ? Address::from_bytes(&from.four.sin_addr, 4)
                                              : Address::from_bytes(&from.six.sin6_addr, 16),
              ntohs(from.six.sin6_port), wall_ns(), std::string_view(buffer_).substr(0, size)});
    }
    std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    if (::getsockopt(data_.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) {
        return 0;
    }
    return memory[SK_MEMINFO_DROPS] - std::exchange(dropped_, memory[SK_MEMINFO_DROPS]);
}

void Listener::tell_status(const std::function<Checks()>& checks) const {
    const Fd asker(::accept4(status_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    ucred who{};
    socklen_t size = sizeof who;
    if (::getsockopt(asker.get(), SOL_SOCKET, SO_PEERCRED, &who, &size) != 0 ||
        (who.uid != 0 && who.uid != ::geteuid())) {
        return;
    }
    std::string answer;
    const auto all = checks();
    put_number(answer, all.size());
    for (const auto& check : all) {
        put_text(answer, check.subject);
        put_number(answer, check.status == Check::Status::ok ? 0 : 1);
        put_text(answer, check.detail);
        put_text(answer, check.advice);
    }
    ::send(asker.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
}

std::optional<Checks> Listener::ask_status(const ListenAddress& where) {
    const Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const timeval timeout{.tv_sec = 10};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    const auto address = status_address(where);
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        return std::nullopt;
    }
    std::string answer(1 << 20, '\0');
    answer.resize(std::max<ssize_t>(0, ::recv(socket.get(), answer.data(), answer.size(), 0)));
    if (answer.empty()) {
        return Checks{{"flows", Check::Status::limited, "the collector did not say what arrives", "run this as root"}};
    }
    ByteReader reader(answer);
    Checks checks;
    for (auto count = reader.count(); count > 0; --count) {
        checks.push_back({std::string(reader.text()), reader.number() == 0 ? Check::Status::ok : Check::Status::limited,
                          std::string(reader.text()), std::string(reader.text())});
    }
    return checks;
}

}  // namespace inquest::flows
