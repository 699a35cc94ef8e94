#include "sources/traffic/balance.h"

#include <gtest/gtest.h>

namespace inquest {
namespace {

using BytesByPeer = std::map<std::string, std::uint64_t>;

struct Received {
    BytesByPeer at_sockets;
    BytesByPeer at_uplinks;
};

BytesByPeer unattributed_in(const std::vector<Received>& seconds) {
    Balance balance;
    BytesByPeer found;
    for (const auto& second : seconds) {
        Rows owned(traffic::dataset());
        Rows uplinks(traffic::dataset(), Balance::uplink_keys());
        for (const auto& [peer, bytes] : second.at_sockets) {
            owned.add({"ann", "1", "curl", "", "", "ny", "chi", "10.5.1.1", peer, "udp", "9", "yes"}, {0, bytes});
        }
        for (const auto& [peer, bytes] : second.at_uplinks) {
            uplinks.add({"ny", "chi", "10.5.1.1", peer, "udp"}, {0, bytes});
        }
        balance.close(owned, uplinks, "chi", &second == &seconds.back());
        for (std::size_t row = 0; row < owned.size(); ++row) {
            if (owned.key(row, "user") == kUnattributed) {
                found[std::string(owned.key(row, "peer"))] += owned.value(row, traffic::received_bytes);
            }
        }
    }
    return found;
}

TEST(UplinkBalance, KeepsThePeerOfAnOwnerlessBurstThatItHeldBack) {
    EXPECT_EQ(unattributed_in({{{{"busy", 9'000'000}}, {{"busy", 9'000'000}, {"flood", 100'000}}}, {}, {}}),
              (BytesByPeer{{"flood", 100'000}}));
}

TEST(UplinkBalance, DoesNotGiveAFloodsBytesToAPeerWhosePacketWasOnItsWay) {
    EXPECT_EQ(unattributed_in({{{{"busy", 9'000'000}}, {{"busy", 9'003'000}, {"flood", 500'000}}},
                               {{{"busy", 1'003'000}}, {{"busy", 1'000'000}, {"flood", 500'000}}},
                               {}}),
              (BytesByPeer{{"flood", 1'000'000}}));
}

}  // namespace
}  // namespace inquest
