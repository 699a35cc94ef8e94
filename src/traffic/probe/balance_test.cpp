#include "traffic/probe/balance.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "traffic/model/datasets.h"

namespace inquest {
namespace {

struct Second {
    Rows owned{traffic::dataset()};
    Rows uplinks{traffic::dataset(), Balance::uplink_keys()};

    void at_socket(std::string_view peer, std::uint64_t sent, std::uint64_t received = 0,
                   std::string_view site = "ny") {
        owned.add({"alice", "5001", "rsync", "", "", site, "chi", "172.17.0.2", peer, "tcp", "22", "yes", ""},
                  {sent, received});
    }

    void at_uplink(std::string_view peer, std::uint64_t sent, std::uint64_t received = 0,
                   std::string_view site = "ny") {
        uplinks.add({site, "chi", "10.5.1.10", peer, "tcp"}, {sent, received});
    }

    std::map<std::string, std::uint64_t> unattributed(traffic::Value measure) const {
        std::map<std::string, std::uint64_t> by_peer;
        for (std::size_t row = 0; row < owned.size(); ++row) {
            if (owned.key(row, traffic::user) == kUnattributed && owned.value(row, measure) != 0) {
                by_peer[std::string(owned.key(row, traffic::peer))] += owned.value(row, measure);
            }
        }
        return by_peer;
    }
};

using BytesByPeer = std::map<std::string, std::uint64_t>;

TEST(Balance, NamesThePeerThatNoOwnerExplainsAlsoBehindNat) {
    Second second;
    second.at_socket("10.5.2.1", 9000);
    second.at_uplink("10.5.2.1", 9000);
    second.at_uplink("10.5.2.2", 700);
    Balance().close(second.owned, second.uplinks, "chi", false);

    EXPECT_EQ(second.unattributed(traffic::sent_bytes), (BytesByPeer{{"10.5.2.2", 700}}));
}

TEST(Balance, MakesNoRowForAPacketWhoseSiteIsRenamedBetweenItsHooks) {
    Balance balance;
    Second first;
    first.at_socket("10.5.2.1", 1500);
    first.at_socket("127.0.0.1", 9000, 0, traffic::kLoopbackSite);
    balance.close(first.owned, first.uplinks, "chi", false);
    balance.note_new_sites();
    Second next;
    next.at_uplink("10.5.2.1", 1500, 0, "newark");
    next.at_uplink("10.5.2.2", 700, 0, "newark");
    balance.close(next.owned, next.uplinks, "chi", true);

    const auto unattributed = next.unattributed(traffic::sent_bytes);
    ASSERT_EQ(unattributed.size(), 1);
    EXPECT_EQ(unattributed.begin()->second, 700);
}

TEST(Balance, MakesNoRowForAWindowThatWaitsInATunnelAtTheTurnOfASecond) {
    Balance balance;
    for (const auto& [decrypted, arrived] : {std::pair{100'000U, 150'000U}, {50'000U, 0U}}) {
        Second second;
        second.owned.add(
            {"alice", "5001", "rsync", "", "", "ny", "chi", "10.9.0.1", "10.9.0.2", "tcp", "22", "yes", "10.5.2.1"},
            {0, decrypted});
        second.at_uplink("10.5.2.1", 0, arrived);
        balance.close(second.owned, second.uplinks, "chi", arrived == 0);
        EXPECT_EQ(second.unattributed(traffic::received_bytes), BytesByPeer{});
    }
}

TEST(Balance, MakesNoRowForAPacketThatPassesItsHooksInTwoSeconds) {
    Balance balance;
    Second first;
    first.at_socket("10.5.2.1", 101'500, 100'000);
    first.at_uplink("10.5.2.1", 100'000, 101'500);
    balance.close(first.owned, first.uplinks, "chi", false);
    Second next;
    next.at_socket("10.5.2.1", 0, 1500);
    next.at_uplink("10.5.2.1", 1500, 0);
    balance.close(next.owned, next.uplinks, "chi", true);

    EXPECT_EQ(first.owned.size(), 1);
    EXPECT_EQ(next.owned.size(), 1);
}

TEST(Balance, DoesNotLetWhatAFirewallDroppedHideLaterBytesWithoutAnOwner) {
    Balance balance;
    for (int i = 0; i < 10; ++i) {
        Second second;
        second.at_socket("10.5.2.1", i == 0 ? 1'000'000 : 0);
        balance.close(second.owned, second.uplinks, "chi", false);
    }
    Second later;
    later.at_uplink("10.5.2.2", 700);
    balance.close(later.owned, later.uplinks, "chi", false);

    EXPECT_EQ(later.unattributed(traffic::sent_bytes), (BytesByPeer{{"10.5.2.2", 700}}));
}

struct Received {
    BytesByPeer at_sockets;
    BytesByPeer at_uplinks;
};

BytesByPeer unattributed_in(const std::vector<Received>& seconds) {
    Balance balance;
    BytesByPeer found;
    for (const auto& received : seconds) {
        Second second;
        for (const auto& [peer, bytes] : received.at_sockets) {
            second.at_socket(peer, 0, bytes);
        }
        for (const auto& [peer, bytes] : received.at_uplinks) {
            second.at_uplink(peer, 0, bytes);
        }
        balance.close(second.owned, second.uplinks, "chi", &received == &seconds.back());
        for (const auto& [peer, bytes] : second.unattributed(traffic::received_bytes)) {
            found[peer] += bytes;
        }
    }
    return found;
}

TEST(Balance, KeepsThePeerOfAnOwnerlessBurstThatItHeldBack) {
    EXPECT_EQ(unattributed_in({{{{"busy", 9'000'000}}, {{"busy", 9'000'000}, {"flood", 100'000}}}, {}, {}}),
              (BytesByPeer{{"flood", 100'000}}));
}

TEST(Balance, DoesNotGiveAFloodsBytesToAPeerWhosePacketWasOnItsWay) {
    EXPECT_EQ(unattributed_in({{{{"busy", 9'000'000}}, {{"busy", 9'003'000}, {"flood", 500'000}}},
                               {{{"busy", 1'003'000}}, {{"busy", 1'000'000}, {"flood", 500'000}}},
                               {}}),
              (BytesByPeer{{"flood", 1'000'000}}));
}

using OwnedAndNot = std::pair<std::uint16_t, std::uint16_t>;

RC_GTEST_PROP(Balance, MakesTheRowsAddUpToTheUplinks, (const std::vector<OwnedAndNot>& seconds)) {
    Balance balance;
    std::array<std::uint64_t, 2> in_rows{};
    std::uint64_t on_uplinks = 0;
    for (std::size_t i = 0; i < seconds.size(); ++i) {
        const auto [owned, stray] = seconds[i];
        Second second;
        second.at_socket("10.5.2.1", owned, owned);
        second.at_uplink("10.5.2.1", owned, owned);
        second.at_uplink(i % 2 == 0 ? "10.5.2.1" : "10.5.2.2", stray, stray);
        balance.close(second.owned, second.uplinks, "chi", i + 1 == seconds.size());
        in_rows[0] += second.owned.total(traffic::sent_bytes);
        in_rows[1] += second.owned.total(traffic::received_bytes);
        on_uplinks += owned + stray;
    }
    RC_ASSERT(in_rows[0] == on_uplinks);
    RC_ASSERT(in_rows[1] == on_uplinks);
}

}  // namespace
}  // namespace inquest
