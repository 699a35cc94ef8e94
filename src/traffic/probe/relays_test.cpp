#include "traffic/probe/relays.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

using Charges = std::map<std::string, std::uint64_t>;

const Relays::Daemon& vpn() {
    static const Relays::Daemon daemon{"0", "openvpn", "unit:vpn.service"};
    return daemon;
}

struct RelayedSecond {
    Rows owned{traffic::dataset()};
    std::vector<Relays::Claim> claims;
    std::uint64_t doubtful_bytes = 0;

    void daemon_sent(std::string_view site, std::string_view peer, std::uint64_t bytes, std::uint64_t packets) {
        owned.add({"root", vpn()[0], vpn()[1], vpn()[2], "", site, "chi", "10.5.1.1", peer, "udp", "1194", "yes", ""},
                  {bytes, 0, packets});
    }

    void into_vpn(const std::string& user, const std::string& peer, std::uint64_t bytes, std::uint64_t packets,
                  const std::string& site = "") {
        claims.push_back({{user, "7", "rsync", "", "", site, "chi", "10.8.0.1", peer, "tcp", "873", "yes", ""},
                          {bytes, 0, packets},
                          vpn()});
    }

    void stack_sent(std::string_view user, std::uint64_t bytes, std::string_view program = "slirp4netns") {
        owned.add({user, "7", program, "", "", "ny", "chi", "10.5.1.1", "10.5.2.1", "tcp", "443", "yes", ""},
                  {bytes, 0, 1});
    }

    void into_stack(const std::string& user, const std::string& program, std::uint64_t bytes) {
        claims.push_back({{user, "7", program, "", "", "ny", "chi", "10.0.2.100", "10.5.2.1", "tcp", "443", "yes", ""},
                          {bytes, 0, 1}});
    }

    Charges charge(Relays& relays, bool last = false) {
        doubtful_bytes = relays.charge(owned, claims, last).doubtful_bytes;
        Charges charges;
        for (std::size_t row = 0; row < owned.size(); ++row) {
            if (owned.value(row, traffic::sent_bytes) == 0) {
                continue;
            }
            std::string name(owned.key(row, traffic::user));
            for (const auto column : {traffic::program, traffic::site}) {
                name.append(" ").append(owned.key(row, column));
            }
            charges[name] += owned.value(row, traffic::sent_bytes);
        }
        return charges;
    }
};

TEST(Relays, ChargesAVpnsHeadersByPacketsAndNotByBytes) {
    RelayedSecond second;
    second.into_vpn("alice", "10.8.0.2", 140'000, 100);
    second.into_vpn("bob", "10.8.0.2", 40'000, 1000);
    second.daemon_sent("ny", "10.5.2.1", 180'000 + 1100 * 50, 1100);
    Relays relays;
    EXPECT_EQ(second.charge(relays), (Charges{{"alice rsync ny", 145'000}, {"bob rsync ny", 90'000}}));
}

TEST(Relays, LeavesADaemonWhatNoUserCanHaveCaused) {
    RelayedSecond second;
    second.into_vpn("alice", "10.8.0.2", 100, 1);
    second.daemon_sent("ny", "10.5.2.1", 1'000'000, 800);
    Relays relays;
    EXPECT_LE(second.charge(relays).at("alice rsync ny"), 300);
}

TEST(Relays, TellsTheSitesOfOneDaemonApartByTheirAmounts) {
    RelayedSecond second;
    second.into_vpn("alice", "10.8.0.2", 1'000'000, 1000);
    second.into_vpn("bob", "10.8.0.3", 100'000, 100);
    second.daemon_sent("oslo", "10.5.3.1", 1'050'000, 1000);
    second.daemon_sent("ny", "10.5.2.1", 105'000, 100);
    Relays relays;
    EXPECT_EQ(second.charge(relays), (Charges{{"alice rsync oslo", 1'050'000}, {"bob rsync ny", 105'000}}));
}

TEST(Relays, GuessesNoSiteWhereTheAmountsAreAlike) {
    for (const bool is_configured : {false, true}) {
        RelayedSecond second;
        second.into_vpn("alice", "10.8.0.2", 100'000, 100, is_configured ? "oslo" : "");
        second.into_vpn("bob", "10.8.0.3", 100'000, 100, is_configured ? "ny" : "");
        second.daemon_sent("oslo", "10.5.3.1", 105'000, 100);
        second.daemon_sent("ny", "10.5.2.1", 105'000, 100);
        Relays relays;
        const Charges known{{"alice rsync oslo", 105'000}, {"bob rsync ny", 105'000}};
        const Charges unknown{{"alice rsync (on host)", 100'000},
                              {"bob rsync (on host)", 100'000},
                              {"root openvpn ny", 105'000},
                              {"root openvpn oslo", 105'000}};
        EXPECT_EQ(second.charge(relays), is_configured ? known : unknown);
        EXPECT_EQ(second.doubtful_bytes, is_configured ? 0 : 200'000);
    }
}

TEST(Relays, KeepsTwoUsersStacksApartThoughTheyHaveOnePeer) {
    RelayedSecond second;
    second.stack_sent("alice", 9000);
    second.stack_sent("bob", 1000);
    second.into_stack("alice", "curl", 500);
    second.into_stack("bob", "wget", 500);
    Relays relays;
    EXPECT_EQ(second.charge(relays), (Charges{{"alice curl ny", 9000}, {"bob wget ny", 1000}}));
}

TEST(Relays, KnowsASubordinateUidsStackBeforeItsNameArrives) {
    RelayedSecond second;
    second.stack_sent("alice", 9000);
    second.into_stack("100999/alice", "curl", 8000);
    Relays relays;
    EXPECT_EQ(second.charge(relays), (Charges{{"100999/alice curl ny", 9000}}));
}

TEST(Relays, TakesNoProgramForAStackBecauseItsNameStartsLikeOne) {
    RelayedSecond second;
    second.stack_sent("alice", 9000);
    second.stack_sent("alice", 5000, "pasta_align.py");
    second.into_stack("alice", "curl", 8000);
    Relays relays;
    EXPECT_EQ(second.charge(relays), (Charges{{"alice curl ny", 9000}, {"alice pasta_align.py ny", 5000}}));
}

TEST(Relays, ChargesWhatAStackHadBufferedToTheProgramThatWroteIt) {
    Relays relays;
    RelayedSecond first;
    first.into_stack("alice", "curl", 5000);
    EXPECT_EQ(first.charge(relays), Charges{});
    for (int later = 0; later < 3; ++later) {
        RelayedSecond next;
        next.stack_sent("alice", 1700);
        EXPECT_EQ(next.charge(relays), (Charges{{"alice curl ny", 1700}}));
    }
}

RC_GTEST_PROP(Relays, NeverChangesWhatIsOnTheWire, ()) {
    Relays relays;
    const auto amount = [] { return *rc::gen::inRange<std::uint64_t>(0, 1'000'000); };
    for (int tick = 0; tick < 4; ++tick) {
        RelayedSecond second;
        const Charges wire{{"ny", amount()}, {"oslo", amount()}};
        second.daemon_sent("ny", "10.5.2.1", wire.at("ny") / 2, 10);
        second.stack_sent("alice", wire.at("ny") - wire.at("ny") / 2);
        second.daemon_sent("oslo", "10.5.3.1", wire.at("oslo"), 10);
        for (const char* user : {"alice", "bob"}) {
            if (*rc::gen::arbitrary<bool>()) {
                second.into_vpn(user, user, amount(), amount() / 1000);
                second.into_stack(user, "curl", amount());
            }
        }
        second.charge(relays, tick == 3);
        Charges by_site{{"ny", 0}, {"oslo", 0}};
        for (std::size_t row = 0; row < second.owned.size(); ++row) {
            by_site[std::string(second.owned.key(row, traffic::site))] += second.owned.value(row, traffic::sent_bytes);
        }
        by_site.erase(std::string(traffic::kOnHostSite));
        RC_ASSERT(by_site == wire);
    }
}

}  // namespace
}  // namespace inquest
