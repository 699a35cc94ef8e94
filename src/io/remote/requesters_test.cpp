#include "io/remote/requesters.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "traffic/model/datasets.h"

namespace inquest {
namespace {

constexpr const char* kServer = "10.0.2.1";

void add_traffic(Frame& frame, std::string_view user, std::string_view port, std::uint64_t sent,
                 std::uint64_t received) {
    Rows& rows = frame.rows(traffic::dataset());
    std::vector<std::string_view> texts(rows.keys().size());
    texts[traffic::user] = user;
    texts[traffic::peer] = kServer;
    texts[traffic::protocol] = "tcp";
    texts[traffic::port] = port;
    rows.add(rows.row(texts), std::array{sent, received});
}

std::uint64_t bytes_of(Frame& frame, std::string_view user, traffic::Value measure) {
    Rows own(traffic::dataset(), {});
    own.merge(frame.rows(traffic::dataset()), {}, std::array{Filter{"user", {std::string(user)}}});
    return own.total(measure);
}

TEST(Requesters, GiveSentBytesToTheWriterAndReceivedOnesToTheReader) {
    Requesters requesters;
    requesters.add_port(kServer, 2049);
    requesters.add(kServer, {.user = "writer"}, {.sent = {1e6}, .received = {600}, .calls = 4});
    requesters.add(kServer, {.user = "reader"}, {.sent = {600}, .received = {1e6}, .calls = 4});
    Frame frame;
    add_traffic(frame, kKernel, "2049", 1'056'000, 1'056'000);
    add_traffic(frame, kKernel, "3260", 7, 0);
    add_traffic(frame, "scanner", "2049", 60, 0);
    requesters.charge(frame);

    EXPECT_NEAR(bytes_of(frame, "writer", traffic::sent_bytes), 1'036'000, 3000);
    EXPECT_NEAR(bytes_of(frame, "reader", traffic::received_bytes), 1'036'000, 3000);
    EXPECT_EQ(bytes_of(frame, kKernel, traffic::sent_bytes), 7U);
    EXPECT_EQ(bytes_of(frame, "scanner", traffic::sent_bytes), 60U);
}

TEST(Requesters, LeaveBytesWithTheKernelOnceNobodyHasCalledForATick) {
    Requesters requesters;
    requesters.add(kServer, {.user = "reader"}, {.calls = 1});
    for (const std::uint64_t left : {0, 0, 52}) {
        Frame frame;
        add_traffic(frame, kKernel, "2049", 52, 0);
        requesters.add_port(kServer, 2049);
        requesters.charge(frame);
        EXPECT_EQ(bytes_of(frame, kKernel, traffic::sent_bytes), left);
    }
}

TEST(Requesters, ChargeBytesThatCrossBeforeTheirCallEndsToItsOwner) {
    Requesters requesters;
    for (const Requesters::Bytes bulk : {Requesters::Bytes{0, 3e6}, {0, 3e6}, {3e6, 0}}) {
        requesters.add_port(kServer, 2049);
        requesters.add(kServer, {.user = "bulk"}, {.sent = bulk, .calls = 3});
        requesters.add(kServer, {.user = "small"}, {.sent = {40'000}, .calls = 10});
        Frame frame;
        add_traffic(frame, kKernel, "2049", 1'040'000, 0);
        requesters.charge(frame);
        EXPECT_NEAR(bytes_of(frame, "small", traffic::sent_bytes), 40'000, 1000);
    }
}

TEST(Requesters, ChargeBytesThatAreSeenAfterTheirCallEndedToItsOwner) {
    Requesters requesters;
    const auto tick = [&](const char* user, std::uint64_t received) {
        requesters.add_port(kServer, 2049);
        requesters.add(kServer, {.user = user}, {.received = {1e6}, .calls = 4});
        Frame frame;
        add_traffic(frame, kKernel, "2049", 0, received);
        requesters.charge(frame);
        return frame;
    };
    auto first = tick("early", 750'000);
    auto second = tick("late", 1'250'000);
    auto third = tick("late", 1'000'000);
    EXPECT_EQ(bytes_of(first, "early", traffic::received_bytes), 750'000U);
    EXPECT_NEAR(bytes_of(second, "early", traffic::received_bytes), 250'000, 1000);
    EXPECT_NEAR(bytes_of(second, "late", traffic::received_bytes), 1'000'000, 1000);
    EXPECT_EQ(bytes_of(third, "late", traffic::received_bytes), 1'000'000U);
}

TEST(Requesters, PayNoDebtWithTheBytesOfAnotherOwnersCalls) {
    Requesters requesters;
    Frame frame;
    for (const auto& [user, ended] : {std::pair{"bulk", 1e6}, {"small", 40e3}}) {
        requesters.add_port(kServer, 2049);
        requesters.add(kServer, {.user = user}, {.received = {ended}, .calls = 1});
        frame = {};
        add_traffic(frame, kKernel, "2049", 0, 40'000);
        requesters.charge(frame);
    }
    EXPECT_EQ(bytes_of(frame, "small", traffic::received_bytes), 40'000U);
}

TEST(Requesters, OfAConfinedAgentTakeOnlyWhatTheirCallsExplain) {
    Requesters requesters(true);
    requesters.add_port(kServer, 2049);
    requesters.add(kServer, {.user = "inside"}, {.sent = {250'000}, .calls = 1});
    Frame frame;
    add_traffic(frame, kUnattributed, "", 1'000'000, 0);
    requesters.charge(frame);
    EXPECT_EQ(bytes_of(frame, "inside", traffic::sent_bytes), 250'000U);
    EXPECT_EQ(bytes_of(frame, kUnattributed, traffic::sent_bytes), 750'000U);
}

RC_GTEST_PROP(Requesters, NeverChangeATotal,
              (const std::vector<std::uint32_t>& uses, std::uint32_t sent, bool is_confined)) {
    Requesters requesters(is_confined);
    requesters.add_port(kServer, 2049);
    for (const auto use : uses) {
        requesters.add(kServer, {.user = std::to_string(use % 7)}, {.sent = {static_cast<double>(use)}, .calls = 1});
    }
    Frame frame;
    add_traffic(frame, kKernel, "2049", sent, 1);
    requesters.charge(frame);
    RC_ASSERT(frame.rows(traffic::dataset()).total(traffic::sent_bytes) == sent);
    RC_ASSERT(frame.rows(traffic::dataset()).total(traffic::received_bytes) == 1U);
}

}  // namespace
}  // namespace inquest
