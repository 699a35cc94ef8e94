#include "http/peer.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include <libmnl/libmnl.h>

#include "base/handle.h"

namespace inquest {
namespace {

// What the kernel reports for a user who has no uid in our user namespace.
constexpr uid_t kOverflowUid = 65534;

struct SocketEnd {
    Address address;
    std::uint16_t network_port = 0;
};

std::optional<SocketEnd> socket_end(int socket, decltype(::getsockname) get) {
    sockaddr_storage name{};
    socklen_t size = sizeof name;
    if (get(socket, reinterpret_cast<sockaddr*>(&name), &size) != 0) {
        return std::nullopt;
    }
    if (name.ss_family == AF_INET) {
        const auto* v4 = reinterpret_cast<const sockaddr_in*>(&name);
        return SocketEnd{Address::from_bytes(&v4->sin_addr, 4), v4->sin_port};
    }
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(&name);
    return SocketEnd{Address::from_bytes(&v6->sin6_addr, 16), v6->sin6_port};
}

// An IPv6 socket that is connected to a mapped address is found as IPv4.
std::optional<inet_diag_msg> find_socket(const SocketEnd& from, const SocketEnd& to) {
    alignas(nlmsghdr) std::array<char, 8192> buffer{};
    auto* header = ::mnl_nlmsg_put_header(buffer.data());
    header->nlmsg_type = SOCK_DIAG_BY_FAMILY;
    header->nlmsg_flags = NLM_F_REQUEST;
    auto* wanted = static_cast<inet_diag_req_v2*>(::mnl_nlmsg_put_extra_header(header, sizeof(inet_diag_req_v2)));
    const std::size_t skipped = from.address.is_v4() ? 12 : 0;
    wanted->sdiag_family = from.address.is_v4() ? AF_INET : AF_INET6;
    wanted->sdiag_protocol = IPPROTO_TCP;
    wanted->id = {.idiag_sport = from.network_port,
                  .idiag_dport = to.network_port,
                  .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    std::memcpy(wanted->id.idiag_src, &from.address.bytes[skipped], 16 - skipped);
    std::memcpy(wanted->id.idiag_dst, &to.address.bytes[skipped], 16 - skipped);

    // The kernel answers within the call that sends.
    const Handle<mnl_socket, mnl_socket_close> netlink(
        ::mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!netlink || ::mnl_socket_sendto(netlink.get(), header, header->nlmsg_len) < 0 ||
        ::mnl_socket_recvfrom(netlink.get(), buffer.data(), buffer.size()) < 0 ||
        header->nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        return std::nullopt;
    }
    return *static_cast<const inet_diag_msg*>(::mnl_nlmsg_get_payload(header));
}

}  // namespace

Peer peer_of(int socket) {
    const auto ours = socket_end(socket, ::getsockname);
    const auto theirs = socket_end(socket, ::getpeername);
    if (!ours || !theirs) {
        return {};
    }
    Peer peer{.address = theirs->address};
    const auto found = peer.address.is_loopback() ? find_socket(*theirs, *ours) : std::nullopt;
    // A closed socket has no inode, and may report uid 0. For want of a connection, the kernel gives a listener on the
    // peer's port, which has no far port. And after a reset, the same ports may already be somebody else's.
    if (found && found->idiag_inode != 0 && found->id.idiag_dport == ours->network_port &&
        found->idiag_uid != kOverflowUid && socket_end(socket, ::getpeername)) {
        peer.uid = found->idiag_uid;
    }
    return peer;
}

}  // namespace inquest
