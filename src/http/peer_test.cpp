#include "http/peer.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <gtest/gtest.h>

#include "base/handle.h"

namespace inquest {
namespace {

TEST(PeerOf, KnowsTheOwnerOfASocketOnlyUntilItIsClosed) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const Fd listener(::socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(::bind(listener.get(), name, size), 0);
    ASSERT_EQ(::listen(listener.get(), 1), 0);
    ASSERT_EQ(::getsockname(listener.get(), name, &size), 0);
    Fd client(::socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(::connect(client.get(), name, size), 0);
    const Fd accepted(::accept(listener.get(), nullptr, nullptr));

    EXPECT_EQ(peer_of(accepted.get()).address.text(), "127.0.0.1");
    EXPECT_EQ(peer_of(accepted.get()).uid, ::geteuid());
    ::shutdown(client.get(), SHUT_WR);
    EXPECT_EQ(peer_of(accepted.get()).uid, ::geteuid());
    client = Fd();
    EXPECT_EQ(peer_of(accepted.get()).uid, std::nullopt);
}

}  // namespace
}  // namespace inquest
