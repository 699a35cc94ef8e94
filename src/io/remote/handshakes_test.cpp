#include "io/remote/handshakes.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <gtest/gtest.h>

#include "base/clock.h"

namespace inquest {
namespace {

class HandshakesOnLoopback : public testing::Test {
protected:
    void SetUp() override {
        sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        ASSERT_EQ(bind(server.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
        ASSERT_EQ(getsockname(server.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
        port = ntohs(address.sin_port);
    }

    Handshake outcome_of_one() {
        handshakes.start(loopback, port, kNsPerSecond);
        for (int attempt = 0; attempt < 1000 && !handshakes.latest(loopback); ++attempt) {
            poll(nullptr, 0, 10);
            handshakes.collect(kNsPerSecond);
        }
        return handshakes.latest(loopback).value_or(Handshake{});
    }

    Fd server{socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    std::uint16_t port = 0;
    Address loopback = Address::parse("127.0.0.1").value_or(Address{});
    Handshakes handshakes{5 * kNsPerSecond};
};

TEST_F(HandshakesOnLoopback, TimeAServerThatNeverAcceptsSendNothingAndKeepTheirRate) {
    ASSERT_EQ(listen(server.get(), 8), 0);
    EXPECT_GT(outcome_of_one().round_trip_ns, 0);
    handshakes.start(loopback, port, 5 * kNsPerSecond);

    const Fd first(accept(server.get(), nullptr, nullptr));
    char byte = 0;
    EXPECT_EQ(read(first.get(), &byte, 1), 0);
    EXPECT_FALSE(Fd(accept(server.get(), nullptr, nullptr)));
}

TEST_F(HandshakesOnLoopback, ReportAClosedPort) {
    EXPECT_EQ(outcome_of_one().outcome, Handshake::Outcome::refused);
}

}  // namespace
}  // namespace inquest
