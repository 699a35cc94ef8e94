// What the agent concludes from the kernel's rows.
#include <gtest/gtest.h>
#include <netinet/in.h>

#include <cstring>

#include "traffic/model/datasets.h"
#include "traffic/probe/guests.h"
#include "traffic/probe/markings.h"
#include "traffic/probe/peaks.h"
#include "traffic/probe/tunnels.h"

namespace inquest {
namespace {

constexpr int kWireGuardDevice = 2;
constexpr std::uint64_t kSomeProgram = 99;

Address at(const std::string& text) {
    return Prefix::parse(text).address;
}

KernelRows::value_type row(std::uint64_t program, const std::string& local, const std::string& peer,
                           direction way = SENT, std::uint8_t traits = 0) {
    traffic_key key{};
    key.owner.program = program;
    key.owner.cgroup = program == PROGRAM_TUNNEL ? kWireGuardDevice : 1;
    std::memcpy(&key.flow.local, at(local).bytes.data(), sizeof key.flow.local);
    std::memcpy(&key.flow.peer, at(peer).bytes.data(), sizeof key.flow.peer);
    key.flow.protocol = IPPROTO_TCP;
    key.flow.detail = DETAIL_FULL;
    key.flow.traits = traits;
    traffic_counts counts{};
    counts.bytes[way] = 1000;
    counts.packets[way] = 1;
    return {key, counts};
}

class TunnelsTest : public testing::Test {
protected:
    const Tunnel* learn_and_find(const KernelRows& rows, const std::string& peer) {
        HostNetwork network;
        network.devices[1] = {.index = 1, .name = "eth0"};
        if (has_device) {
            network.devices[kWireGuardDevice] = {.index = kWireGuardDevice, .name = "wg0", .kind = "wireguard"};
        }
        tunnels.learn(rows, Topology(network, {}, {}, true), kUsualEspBlockBytes);
        return tunnels.find(at("10.8.0.1"), at(peer), IPPROTO_TCP);
    }

    bool has_device = true;
    std::vector<WireGuardPeer> wireguard{{at("10.5.2.1"), {Prefix::parse("10.8.0.0/16")}},
                                         {at("fd00::1"), {Prefix::parse("10.8.3.0/24")}},
                                         {std::nullopt, {Prefix::parse("10.9.0.0/16")}}};
    IpsecConfig ipsec{{{.source = at("10.5.1.1"), .destination = at("10.5.2.1"), .is_tunnel = true, .added_bytes = 54}},
                      {{.peers = Prefix::parse("10.7.0.0/16"), .far_end = at("10.5.2.1")}}};
    Tunnels tunnels{{[this](int) { return wireguard; }, [this] { return ipsec; }}};
};

TEST_F(TunnelsTest, TakesTheWireGuardPeerWithTheLongestPrefix) {
    const KernelRows rows{row(PROGRAM_TUNNEL, "10.8.0.1", "10.8.0.2"), row(PROGRAM_TUNNEL, "10.8.0.1", "10.8.3.2"),
                          row(PROGRAM_TUNNEL, "10.8.0.1", "10.9.0.2")};
    EXPECT_EQ(learn_and_find(rows, "10.8.0.2")->far_end, at("10.5.2.1"));
    EXPECT_EQ(learn_and_find(rows, "10.8.0.2")->added_bytes, 60);
    EXPECT_EQ(learn_and_find(rows, "10.8.3.2")->far_end, at("fd00::1"));
    EXPECT_EQ(learn_and_find(rows, "10.8.3.2")->added_bytes, 80);
    EXPECT_EQ(learn_and_find(rows, "10.9.0.2")->far_end, std::nullopt);
}

TEST_F(TunnelsTest, ForgetsAPeerThatIsNoLongerRoutedIntoTheTunnel) {
    ASSERT_NE(learn_and_find({row(PROGRAM_TUNNEL, "10.8.0.1", "10.8.0.2")}, "10.8.0.2"), nullptr);
    const KernelRows direct{row(PROGRAM_UPLINK, "10.5.1.1", "10.8.0.2")};
    learn_and_find(direct, "10.8.0.2");
    EXPECT_EQ(learn_and_find(direct, "10.8.0.2"), nullptr);
}

TEST_F(TunnelsTest, KnowsTheFarEndOfADeviceThatWentInThisTick) {
    learn_and_find({row(PROGRAM_TUNNEL, "10.8.0.1", "10.8.0.2")}, "10.8.0.2");
    has_device = false;
    const auto* tunnel = learn_and_find({row(PROGRAM_TUNNEL, "10.8.0.1", "10.8.0.3")}, "10.8.0.3");
    ASSERT_NE(tunnel, nullptr);
    EXPECT_EQ(tunnel->far_end, at("10.5.2.1"));
}

TEST_F(TunnelsTest, BelievesAPolicyOnlyIfThePeersPacketsWereNotSeenInClear) {
    KernelRows rows{row(kSomeProgram, "172.17.0.2", "10.7.0.2"),
                    row(PROGRAM_UPLINK, "10.5.1.1", "10.5.2.1", SENT, TRAIT_IPSEC),
                    row(kSomeProgram, "172.17.0.2", "10.7.0.3"), row(PROGRAM_UPLINK, "10.5.1.1", "10.7.0.3")};
    EXPECT_EQ(learn_and_find(rows, "10.7.0.3"), nullptr);
    ASSERT_NE(learn_and_find(rows, "10.7.0.2"), nullptr);
    EXPECT_EQ(learn_and_find(rows, "10.7.0.2")->far_end, at("10.5.2.1"));
}

TEST(Tunnel, TakesBackPaddingThatWasMovedToAnotherOwner) {
    traffic_counts inside{.bytes = {-1000, 0}, .packets = {-1, 0}, .padding = {-8 - (std::int64_t{2} << 32), 0}};
    EXPECT_EQ((Tunnel{.added_bytes = 60, .padding = Tunnel::Padding::wireguard}.on_wire(inside).bytes[SENT]), -1068);
    EXPECT_EQ((Tunnel{.added_bytes = 54, .padding = Tunnel::Padding::esp}.on_wire(inside).bytes[SENT]), -1056);
}

TEST(Guests, KeepsOnTheHostOnlyWhatNoUplinkSent) {
    KernelRows rows{row(kSomeProgram, "10.5.1.71", "10.5.1.72", SENT, TRAIT_GUEST),
                    row(kSomeProgram, "10.5.1.72", "10.5.1.71", RECEIVED, TRAIT_GUEST)};
    Guests here;
    here.learn(rows, true);
    EXPECT_TRUE(here.stays_inside(at("10.5.1.71"), at("10.5.1.72")));

    // The guest has moved to another host, or that host has one with the same address.
    rows.push_back(row(PROGRAM_UPLINK, "10.5.1.71", "10.5.1.72"));
    Guests elsewhere;
    elsewhere.learn(rows, true);
    EXPECT_FALSE(elsewhere.stays_inside(at("10.5.1.71"), at("10.5.1.72")));
    EXPECT_FALSE(elsewhere.only_passed_uplink(at("10.5.1.71"), at("10.5.1.72")));
}

TEST(Guests, KeepsWhatAnUplinkReceivedFromAnotherNamespaceOverAVeth) {
    const KernelRows rows{row(kSomeProgram, "10.9.0.2", "10.9.0.1", SENT, TRAIT_GUEST),
                          row(PROGRAM_UPLINK, "10.9.0.1", "10.9.0.2", RECEIVED)};
    for (const bool has_stacked_guests : {false, true}) {
        Guests guests;
        guests.learn(rows, has_stacked_guests);
        EXPECT_EQ(guests.only_passed_uplink(at("10.9.0.1"), at("10.9.0.2")), has_stacked_guests);
    }
}

TEST(Peaks, GivesAnOwnersBusiestRowTheSumOfTheirWindows) {
    KernelRows rows{row(kSomeProgram, "10.5.1.1", "10.5.2.1"), row(kSomeProgram, "10.5.1.1", "10.5.2.2"),
                    row(kSomeProgram, "10.5.1.1", "10.5.3.1")};
    rows[0].second.windows[SENT] = {.number = 7, .bytes = 300};
    rows[1].second.windows[SENT] = {.number = 8, .bytes = 100, .most_bytes = 400};
    rows[2].second.windows[SENT] = {.number = 7, .bytes = 500};
    WindowSums finished(1, {rows[1].first, {}});
    finished[0].first.flow.site = 2;
    finished[0].second.bytes[SENT][7] = 400;
    find_peaks(rows, finished, 100, [](const flow& path) { return outer_peer(path).bytes[14]; });
    EXPECT_EQ(rows[0].second.windows[SENT].most_bytes, 300U);
    EXPECT_EQ(rows[1].second.windows[SENT].most_bytes, 700U);
    EXPECT_EQ(rows[2].second.windows[SENT].most_bytes, 500U);
}

TEST(Markings, GivesARowTheDscpThatTheUplinkSawInEachDirection) {
    KernelRows rows{row(PROGRAM_UPLINK, "10.5.1.1", "10.5.2.1"), row(PROGRAM_UPLINK, "10.5.1.1", "10.5.2.1", RECEIVED)};
    rows[0].first.flow.dscp = 8;
    Rows owned(traffic::dataset());
    owned.add({"alice", "", "", "", "", "ny", "chi", "172.17.0.2", "10.8.0.2", "tcp", "1", "yes", "10.5.2.1", "ef"},
              {1000, 50, 1, 1});
    Markings(rows).correct(owned);
    ASSERT_EQ(owned.size(), 2U);
    EXPECT_EQ(std::pair(owned.key(0, traffic::dscp), owned.weight(0)), std::pair(std::string_view("cs1"), 1000UL));
    EXPECT_EQ(std::pair(owned.key(1, traffic::dscp), owned.weight(1)), std::pair(std::string_view("cs0"), 50UL));
}

}  // namespace
}  // namespace inquest
