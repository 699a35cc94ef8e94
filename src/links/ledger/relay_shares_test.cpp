#include <gtest/gtest.h>

#include "links/ledger/ledger.h"

namespace inquest::ledger {
namespace {

// A relay on chi-9 downloads from ny-1 for clients on chi-1, and on a host without an agent.
class Relayed : public testing::Test {
protected:
    using Charges = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;  // With those that are sure.

    Relayed() {
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.links = {{.name = "ny:chi", .carries = {{"ny", "chi"}}}};
    }

    void fetched(std::string_view user, std::uint64_t bytes) {
        for (Rows* rows : {&slice.traffic, &slice.relay_traffic}) {
            rows->add({"chi-9", user, "", program, "", "ny", "chi", "10.5.1.9", "10.5.2.1", "tcp", "80", "yes", ""},
                      {0, bytes});
        }
    }

    void served(std::string_view user, std::string_view client, std::uint64_t bytes) {
        slice.relay_traffic.add(
            {"chi-9", user, "", program, "", "chi", "chi", "10.5.1.9", client, "tcp", "22", "no", ""}, {bytes});
    }

    void got(std::string_view user, std::uint64_t bytes) {
        slice.client_traffic.add(
            {"chi-1", user, "", "curl", "slurm:1", "chi", "chi", "10.5.1.1", "10.5.1.9", "tcp", "22", "yes", ""},
            {0, bytes});
    }

    Charges charges() const {
        Rows own(addresses::dataset(), {"host", "address", "site"});
        own.add({"chi-1", "10.5.1.1", "chi"}, {1});
        own.add({"chi-9", "10.5.1.9", "chi"}, {1});
        const auto rows =
            charge(network.links.front(), std::span(&slice, 1), Places(network.sites, own), network).front();
        Charges found;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            std::string name(rows.key(row, "user"));
            name.append(" ").append(rows.key(row, "host")).append(" ").append(rows.key(row, "basis"));
            found[name].first += rows.value(row, bytes);
            found[name].second += rows.value(row, sure_bytes);
        }
        return found;
    }

    std::string program = "squid";
    Network network;
    Slice slice{.range = {0, 60}, .watched = {"chi-1", "chi-9"}};
};

TEST_F(Relayed, GoesToTheClientsAndToAHostWithoutAnAgent) {
    fetched("proxy", 1000);
    served("proxy", "10.5.1.1", 900);
    served("proxy", "10.5.1.7", 100);
    got("alice", 600);
    got("bob", 300);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {600, 600}},
                                  {"bob chi-1 relay", {300, 300}},
                                  {"(unwatched) 10.5.1.7 relay", {100, 0}}}));
}

TEST_F(Relayed, IsNotSurelyAnybodysIfMuchCameFromTheCache) {
    fetched("proxy", 1000);
    served("proxy", "10.5.1.1", 10'000);
    got("alice", 9000);
    got("bob", 1000);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {900, 0}}, {"bob chi-1 relay", {100, 0}}}));
}

TEST_F(Relayed, GivesNoClientMoreThanItGot) {
    fetched("proxy", 1000);
    served("proxy", "10.5.1.1", 10);
    got("alice", 10);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {10, 0}}, {"proxy chi-9 initiator", {990, 990}}}));
}

TEST_F(Relayed, IsNotSurelyTheRelaysOwnIfItMayHaveCompressedIt) {
    fetched("proxy", 1000);
    served("proxy", "10.5.1.1", 200);
    got("alice", 200);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {200, 0}}, {"proxy chi-9 initiator", {800, 0}}}));
}

TEST_F(Relayed, IsDividedOnceForAllThePairsOfSitesThatTheLinkCarries) {
    network.sites.add("oslo", Prefix::parse("10.5.3.0/24"));
    network.links.front().carries.push_back({"oslo", "chi"});
    fetched("proxy", 500);
    slice.traffic.add(
        {"chi-9", "proxy", "", program, "", "oslo", "chi", "10.5.1.9", "10.5.3.1", "tcp", "80", "yes", ""}, {0, 500});
    served("proxy", "10.5.1.1", 500);
    got("alice", 500);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {500, 0}}, {"proxy chi-9 initiator", {500, 0}}}));
    served("proxy", "10.5.1.1", 500);
    got("bob", 500);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {500, 500}}, {"bob chi-1 relay", {500, 500}}}));
}

TEST_F(Relayed, StaysWithWhoeverLoggedInToABastion) {
    program = "sshd";
    for (const auto& [user, amount] : {std::pair{"alice", 100}, {"bob", 900}}) {
        fetched(user, amount);
        served(user, "10.5.1.1", amount);
        got(user, amount);
    }
    fetched("carol", 500);
    served("carol", "10.5.1.7", 500);
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {100, 100}},
                                  {"bob chi-1 relay", {900, 900}},
                                  {"carol chi-9 relay", {500, 500}}}));
}

TEST_F(Relayed, IsAnotherProgramsOwnUnlessItsServiceSaysSo) {
    program = "webapp";
    fetched("app", 1000);
    served("app", "10.5.1.1", 1000);
    got("alice", 1000);
    EXPECT_EQ(charges(), (Charges{{"app chi-9 initiator", {1000, 1000}}}));
    network.services = {{.name = "gateway", .match = {{{"program", {"webapp"}}}}, .is_relay = true}};
    EXPECT_EQ(charges(), (Charges{{"alice chi-1 relay", {1000, 1000}}}));
}

}  // namespace
}  // namespace inquest::ledger
