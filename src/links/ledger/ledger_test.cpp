#include "links/ledger/ledger.h"

#include <numeric>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/apportion.h"
#include "links/ledger/hops.h"

namespace inquest::ledger {
namespace {

using Totals = std::map<std::string, std::uint64_t>;

// What one socket's owner saw. Hosts are named SITE-NUMBER, and have the address 10.5.SITE.NUMBER.
struct Socket {
    std::string host;
    std::string user;
    std::string peer;
    std::string opened = "yes";
    std::string port = "80";
    std::string protocol = "tcp";
    std::string local;  // The host's own address, if empty.
    std::string wire_peer;
};

constexpr std::uint64_t kPacketBytes = 1052;  // 1,000 of them are TCP's payload.

std::string address_of(const std::string& host) {
    const int site = host.starts_with("chi") ? 1 : host.starts_with("ny") ? 2 : 3;
    return fmt::format("10.5.{}.{}", site, host.substr(host.find('-') + 1));
}

struct World {
    Network network;
    Rows addresses{addresses::dataset(), {"host", "address", "site"}};
    std::vector<Slice> slices{{.range = {0, 60}}};

    explicit World(const std::vector<std::string>& agents) {
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.sites.add("oslo", Prefix::parse("10.5.3.0/24"));
        network.links = {{.name = "ny:chi", .carries = {{"ny", "chi"}, {"oslo", "chi"}}, .framing_bytes = 14}};
        network.services = {{.name = "replicator", .match = {{{"user", {"repl"}}}}}};
        for (const auto& host : agents) {
            addresses.add({host, address_of(host), network.sites.site_of(*Address::parse(address_of(host)))}, {1});
            slices[0].watched.insert(host);
        }
    }

    void saw(const Socket& at, std::uint64_t sent, std::uint64_t received, std::uint64_t sent_again = 0) {
        const auto own = address_of(at.host);
        const auto peer = Address::parse(at.peer);
        const auto own_site = network.sites.site_of(*Address::parse(own));
        const auto site = peer ? network.sites.site_of(*peer) : own_site == "chi" ? "ny" : "chi";
        for (Rows* rows : {&slices.back().traffic, &slices.back().service_traffic}) {
            rows->add({at.host, at.user, "7", "program", "", site, own_site, at.local.empty() ? own : at.local, at.peer,
                       at.protocol, at.port, at.opened, at.wire_peer},
                      {sent, received, sent / kPacketBytes, received / kPacketBytes, 0, sent_again});
        }
    }
    void sent(const Socket& at, std::uint64_t amount) { saw(at, amount, 0); }
    void received(const Socket& at, std::uint64_t amount) { saw(at, 0, amount); }

    void counted(const std::string& host, const std::string& user, std::uint64_t payload,
                 const std::string& site = "") {
        slices.back().counters.add({host, "replicator", user, site}, {payload});
    }

    void next_slice(Seconds length) {
        const Seconds since = slices.back().range.until;
        slices.push_back({.range = {since, since + length}, .watched = slices.back().watched});
    }

    Rows charged() const { return charge(network.links[0], slices, Places(network.sites, addresses), network).back(); }

    // By "USER BASIS", or by another key.
    Totals totals(Value measure = bytes, std::string_view key = {}) const {
        Totals sums;
        const auto rows = charged();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const auto name = key.empty() ? fmt::format("{} {}", rows.key(row, "user"), rows.key(row, "basis"))
                                          : std::string(rows.key(row, key));
            if (rows.value(row, measure) > 0) {
                sums[name] += rows.value(row, measure);
            }
        }
        return sums;
    }
};

TEST(Ledger, ChargesADownloadToWhoeverAskedForIt) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "www", "10.5.1.1", "no"}, 1070);
    world.received({"chi-1", "alice", "10.5.2.1"}, 1000);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 1000}}));
    EXPECT_EQ(world.totals(offered_bytes), (Totals{{"alice initiator", 1070}}));
    EXPECT_EQ(world.totals(bytes, "host"), (Totals{{"chi-1", 1000}}));
    EXPECT_EQ(world.totals(estimated_bytes), Totals{});
}

TEST(Ledger, LeavesOutTheOtherDirectionAndOtherRoutes) {
    World world({"ny-1", "chi-1"});
    world.sent({"chi-1", "alice", "10.5.2.1"}, 1000);
    world.received({"ny-1", "www", "10.5.1.1", "no"}, 1000);
    world.sent({"ny-1", "bob", "10.5.3.1"}, 1000);
    world.sent({"ny-1", "bob", "10.5.2.2"}, 1000);
    EXPECT_TRUE(world.charged().empty());
}

TEST(Ledger, ChargesTheServerAndNamesThePeerWhereTheClientHasNoAgent) {
    World world({"ny-1"});
    world.saw({"ny-1", "www", "10.5.1.9", "no"}, 100 * kPacketBytes, 0, 7);
    EXPECT_EQ(world.totals(), (Totals{{"www server", 93 * kPacketBytes}}));
    EXPECT_EQ(world.totals(estimated_bytes, "unwatched_peer"), (Totals{{"10.5.1.9", 93 * kPacketBytes}}));
    EXPECT_EQ(world.charged().total(doubtful_bytes), 7 * kPacketBytes);
}

TEST(Ledger, CountsNothingThatAWatchedReceiverNeverSaw) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "mallory", "10.5.1.1", "yes", "9", "udp"}, 5000);
    EXPECT_EQ(world.totals(), Totals{});
    EXPECT_EQ(world.totals(offered_bytes), (Totals{{"mallory initiator", 5000}}));

    world.slices[0].watched.erase("chi-1");
    EXPECT_EQ(world.totals(estimated_bytes), (Totals{{"mallory initiator", 5000}}));
    EXPECT_EQ(world.charged().total(doubtful_bytes), 5000);
}

TEST(Ledger, NamesAFloodThatNoSocketReceives) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "mallory", "10.5.1.1", "yes", "9", "udp"}, 5000);
    world.received({"chi-1", "(unattributed)", "10.5.2.1", "", "", "udp"}, 3000);
    EXPECT_EQ(world.totals(), (Totals{{"mallory initiator", 3000}}));
}

TEST(Ledger, DoesNotTakeOneFlowsLossForAnothersBytes) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "alice", "10.5.1.1", "yes", "1"}, 5000);
    world.received({"chi-1", "www", "10.5.2.1", "no", "1"}, 3000);
    world.sent({"ny-1", "bob", "10.5.1.1", "yes", "2"}, 1000);
    world.received({"chi-1", "www", "10.5.2.1", "no", "2"}, 1200);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 3000}, {"bob initiator", 1200}}));
}

TEST(Ledger, DoesNotBlameASmallSenderForBytesThatNobodySent) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "alice", "10.5.1.1", "yes", "9", "udp"}, 100);
    world.received({"chi-1", "(unattributed)", "10.5.2.1", "", "", "udp"}, 9000);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 100}, {"(unattributed) no-owner", 8900}}));
}

TEST(Ledger, SplitsUsersWhoShareAServerAndAPortByWhatTheyOffered) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "alice", "10.5.1.1"}, 3000);
    world.sent({.host = "ny-1", .user = "bob", .peer = "10.5.1.1", .local = "172.17.0.2"}, 1000);
    world.received({"chi-1", "www", "10.5.2.1", "no"}, 2000);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 1500}, {"bob initiator", 500}}));
    EXPECT_EQ(world.totals(estimated_bytes), world.totals());
}

TEST(Ledger, JoinsThroughAPublishedPortOfAContainer) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "www", "10.5.1.1", "no", "80", "tcp", "172.17.0.2"}, 1100);
    world.received({"chi-1", "alice", "10.5.2.1", "yes", "8080"}, 1000);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 1000}}));
    EXPECT_EQ(world.totals(offered_bytes), (Totals{{"alice initiator", 1100}}));
}

TEST(Ledger, JoinsThroughAGatewaysNatInBothDirections) {
    World upload({"ny-1", "chi-1"});
    upload.sent({"ny-1", "alice", "10.5.1.1"}, 1000);
    upload.received({"chi-1", "www", "10.5.2.254", "no"}, 1000);
    EXPECT_EQ(upload.totals(), (Totals{{"alice initiator", 1000}}));

    World download({"ny-1", "chi-1"});
    download.sent({"ny-1", "www", "10.5.1.254", "no"}, 1000);
    download.received({"chi-1", "bob", "10.5.2.1"}, 1000);
    EXPECT_EQ(download.totals(), (Totals{{"bob initiator", 1000}}));
}

TEST(Ledger, ChargesATunnelToTheLinkOfItsFarEndWhateverIsInside) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "alice", "10.5.3.1", "yes", "80", "tcp", "10.5.3.2", "10.5.1.1"}, 1000);
    world.received({"chi-1", "www", "10.5.3.2", "no", "80", "tcp", "10.5.3.1", "10.5.2.1"}, 1000);
    world.sent({"ny-1", "bob", "10.5.1.9", "yes", "80", "tcp", "", "10.5.3.7"}, 500);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 1000}}));
}

// Its inner side is recorded only if that is an uplink too.
void forwarded(World& world, const std::string& gateway, const std::string& behind, const std::string& far,
               std::uint64_t outwards, std::uint64_t inwards, bool has_inner_leg) {
    world.saw({gateway, "(unattributed)", address_of(far), "", ""}, outwards, inwards);
    if (has_inner_leg) {
        const auto site = [](const std::string& host) { return host.substr(0, host.find('-')); };
        world.slices.back().traffic.add({gateway, "(unattributed)", "", "", "", site(behind), site(far),
                                         address_of(far), address_of(behind), "tcp", "", "", ""},
                                        {inwards, outwards});
    }
}

TEST(Ledger, LeavesTheBytesWithTheirUserBehindANatGatewayThatHasAnAgent) {
    for (const auto& [far_watched, has_inner_leg] : {std::pair{true, true}, {true, false}, {false, true}}) {
        World upload({"ny-1", "ny-254"});
        World download({"chi-1", "chi-254"});
        if (far_watched) {
            upload = World({"ny-1", "ny-254", "chi-1"});
            upload.received({"chi-1", "www", "10.5.2.254", "no"}, 1000);
            download = World({"chi-1", "chi-254", "ny-1"});
            download.sent({"ny-1", "www", "10.5.1.254", "no"}, 1000);
        }
        upload.sent({"ny-1", "alice", "10.5.1.1"}, 1000);
        forwarded(upload, "ny-254", "ny-1", "chi-1", 1000, 0, has_inner_leg);
        EXPECT_EQ(upload.totals(offered_bytes), (Totals{{"alice initiator", 1000}})) << far_watched << has_inner_leg;
        EXPECT_EQ(upload.totals(), (Totals{{"alice initiator", 1000}})) << far_watched << has_inner_leg;

        download.received({"chi-1", "bob", "10.5.2.1"}, 1000);
        forwarded(download, "chi-254", "chi-1", "ny-1", 0, 1000, has_inner_leg);
        EXPECT_EQ(download.totals(), (Totals{{"bob initiator", 1000}})) << far_watched << has_inner_leg;
    }
}

TEST(Ledger, DoesNotTakeANeighbourOfAGatewayForAHostBehindIt) {
    World world({"ny-1", "ny-254"});
    world.sent({"ny-1", "alice", "10.5.1.1"}, 1000);
    forwarded(world, "ny-254", "ny-7", "chi-1", 700, 0, true);
    EXPECT_EQ(world.charged().total(bytes), 1700);
}

TEST(Ledger, LetsTheSwitchTellWhetherAGatewaySeenOnlyFromOutsideRepeatsAHost) {
    constexpr auto kOwn = 100 * kPacketBytes;
    constexpr auto kGateways = 130 * kPacketBytes;
    for (const bool uploads : {true, false}) {
        const std::string site = uploads ? "ny" : "chi";
        const std::string server = uploads ? "chi-7" : "ny-7";
        World world({site + "-1", site + "-254"});
        world.saw({site + "-1", "alice", address_of(server)}, uploads ? kOwn : 0, uploads ? 0 : kOwn);
        forwarded(world, site + "-254", site + "-1", server, uploads ? kGateways : 0, uploads ? 0 : kGateways, false);
        EXPECT_EQ(world.totals(repeated_bytes), (Totals{{"(unattributed) no-owner", kOwn}}));
        for (const std::uint64_t crossed : {130, 230}) {
            auto rows = world.charged();
            settle_repeats(rows, world.network.links[0], {.switch_bytes = crossed * (kPacketBytes + 14)});
            EXPECT_EQ(rows.total(bytes), crossed * kPacketBytes) << site;
            EXPECT_EQ(rows.total(packets), crossed) << site;
            EXPECT_EQ(rows.total(repeated_bytes), 0) << site;
        }
    }
}

TEST(Ledger, LetsTheSwitchTellWhetherNatHidesBothEndsOfOneTransfer) {
    constexpr auto kBytes = 100 * kPacketBytes;
    for (const bool uploads : {true, false}) {
        const std::string client = uploads ? "ny" : "chi";
        const std::string server = uploads ? "chi" : "ny";
        World world({client + "-1", server + "-1"});
        world.saw({client + "-1", "alice", address_of(server + "-200")}, uploads ? kBytes : 0, uploads ? 0 : kBytes);
        world.saw({server + "-1", "www", address_of(client + "-254"), "no"}, uploads ? 0 : kBytes,
                  uploads ? kBytes : 0);
        EXPECT_EQ(world.totals(repeated_bytes), (Totals{{uploads ? "(unwatched) unwatched" : "www server", kBytes}}));
        for (const std::uint64_t crossed : {100, 200}) {
            auto rows = world.charged();
            settle_repeats(rows, world.network.links[0], {.switch_bytes = crossed * (kPacketBytes + 14)});
            EXPECT_EQ(rows.total(bytes), crossed * kPacketBytes) << client;
        }
    }
}

TEST(Ledger, LeavesOnlyItsHeadersToATunnelBetweenTwoGateways) {
    for (const bool receiver_watched : {false, true}) {
        World world =
            receiver_watched ? World({"ny-1", "ny-254", "chi-254", "chi-1"}) : World({"ny-1", "ny-254", "chi-254"});
        world.sent({"ny-1", "alice", "10.5.1.1"}, 1000);
        if (receiver_watched) {
            world.received({"chi-1", "www", "10.5.2.1", "no"}, 1000);
        }
        world.sent({"ny-254", "(unattributed)", "10.5.1.254", "", "", "udp"}, 1060);
        world.received({"chi-254", "(unattributed)", "10.5.2.254", "", "", "udp"}, 1060);
        Rows& rows = world.slices.back().traffic;
        rows.add({"ny-254", "(unattributed)", "", "", "", "ny", "chi", "10.5.1.1", "10.5.2.1", "tcp", "", "", ""},
                 {0, 1000});
        rows.add({"chi-254", "(unattributed)", "", "", "", "chi", "ny", "10.5.2.1", "10.5.1.1", "tcp", "", "", ""},
                 {1000, 0});
        EXPECT_EQ(world.totals().at("alice initiator"), 1000) << receiver_watched;
        EXPECT_EQ(world.charged().total(bytes), 1060) << receiver_watched;
    }
}

TEST(Ledger, CountsAGuestWithItsOwnAgentOnce) {
    World world({"chi-1", "chi-2"});
    world.received({"chi-2", "alice", "10.5.2.1"}, 1000);
    world.received({"chi-1", "qemu", "10.5.2.1", "", "80", "tcp", "10.5.1.2"}, 1000);
    EXPECT_EQ(world.totals(), (Totals{{"alice initiator", 1000}}));
}

TEST(Ledger, DoubtsALossOnlyIfItMayHaveHappenedAtALaterHop) {
    for (const std::string far_end : {"chi", "ny"}) {
        World world({"oslo-1", "chi-1"});
        world.network.links.front().ends = {"oslo", far_end};
        world.sent({"oslo-1", "alice", "10.5.1.1"}, 1300);
        world.received({"chi-1", "www", "10.5.3.1", "no"}, 1000);
        EXPECT_EQ(world.charged().total(doubtful_bytes), far_end == "chi" ? 0 : 300);
    }
}

TEST(Ledger, NeverChargesAReceiverForWhatAnUnwatchedHostPushes) {
    World world({"chi-1"});
    world.received({"chi-1", "www", "10.5.2.7", "no"}, 1000);
    const auto rows = world.charged();
    EXPECT_EQ(world.totals(), (Totals{{"(unwatched) unwatched", 1000}}));
    EXPECT_EQ(rows.key(0, "host"), "10.5.2.7");
    EXPECT_EQ(rows.key(0, "peer"), "10.5.1.1");
    EXPECT_EQ(rows.key(0, "peer_program"), "program");
}

TEST(Ledger, ChargesASilentHostAndNotTheServerForWhatItFetches) {
    World world({"ny-1", "chi-1"});
    world.slices.back().watched.erase("chi-1");
    world.sent({"ny-1", "www", "10.5.1.1", "no"}, 1000);
    EXPECT_EQ(world.totals(), (Totals{{"(unwatched) unwatched", 1000}}));
    EXPECT_EQ(world.charged().key(0, "host"), "chi-1");
}

World replicating(std::uint64_t packet_count) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "repl", "10.5.1.1"}, packet_count * kPacketBytes);
    world.received({"chi-1", "repl", "10.5.2.1", "no"}, packet_count * kPacketBytes);
    return world;
}

TEST(Ledger, DividesAServicesBytesHeadersIncludedAndAtOneEndOnly) {
    auto world = replicating(100);
    for (const auto* host : {"ny-1", "chi-1"}) {
        world.counted(host, "alice", 75'000);
        world.counted(host, "bob", 25'000);
    }
    EXPECT_EQ(world.totals(), (Totals{{"alice end-user", 75 * kPacketBytes}, {"bob end-user", 25 * kPacketBytes}}));
    EXPECT_EQ(world.totals(bytes, "host"), (Totals{{"ny-1", 100 * kPacketBytes}}));
    EXPECT_EQ(world.totals(estimated_bytes), Totals{});
}

TEST(Ledger, LeavesWithAServiceWhatItsCountersDoNotCover) {
    auto world = replicating(100);
    world.counted("chi-1", "alice", 60'000);
    EXPECT_EQ(world.totals(), (Totals{{"alice end-user", 60 * kPacketBytes}, {"repl service", 40 * kPacketBytes}}));
}

TEST(Ledger, UsesAServicesSiteLabelAndElseCallsTheSplitAnEstimate) {
    for (const bool labelled : {true, false}) {
        auto world = replicating(100);
        world.sent({"ny-1", "repl", "10.5.3.1"}, 100 * kPacketBytes);
        world.counted("ny-1", "alice", 100'000, labelled ? "CHI" : "");
        world.counted("ny-1", "bob", 100'000, labelled ? "10.5.3.1" : "");
        EXPECT_EQ(world.totals()["alice end-user"], (labelled ? 100 : 50) * kPacketBytes);
        EXPECT_EQ(world.charged().total(estimated_bytes), (labelled ? 0 : 100) * kPacketBytes);
    }
}

// In truth, alice's bytes went to Oslo, and only bob's over the link.
TEST(Ledger, IsNotSureOfAUserWhoseCountsMayAllHaveGoneElsewhere) {
    auto world = replicating(100);
    world.sent({"ny-1", "repl", "10.5.3.1"}, 900 * kPacketBytes);
    world.counted("ny-1", "alice", 900'000);
    world.counted("ny-1", "bob", 100'000);
    EXPECT_EQ(world.totals()["alice end-user"], 90 * kPacketBytes);
    EXPECT_EQ(world.totals(sure_bytes), Totals{});
}

TEST(Ledger, IsSureOfWhatCannotHaveGoneElsewhere) {
    auto world = replicating(800);
    world.sent({"ny-1", "repl", "10.5.3.1"}, 200 * kPacketBytes);
    world.counted("ny-1", "alice", 900'000);
    world.counted("ny-1", "bob", 100'000);
    EXPECT_EQ(world.totals(sure_bytes), (Totals{{"alice end-user", 700 * kPacketBytes}}));
}

TEST(Ledger, IsNotSureWhoseRequestsACacheHadToFetch) {
    World world({"chi-1"});
    world.saw({"chi-1", "repl", "10.5.1.9", "no"}, 1000 * kPacketBytes, 0);
    world.received({"chi-1", "repl", "10.5.2.9"}, 100 * kPacketBytes);
    world.counted("chi-1", "alice", 900'000);
    EXPECT_EQ(world.totals(sure_bytes), (Totals{{"alice end-user", 100 * kPacketBytes}}));
    world.counted("chi-1", "bob", 100'000);
    EXPECT_EQ(world.totals(sure_bytes), Totals{});
}

TEST(Ledger, FindsTheUserOfBytesThatWaitedInABuffer) {
    for (const Seconds wait : {3, 30}) {
        auto world = replicating(1);
        world.slices[0].range = {0, 1};
        world.counted("ny-1", "alice", 101'000);
        world.next_slice(wait);
        world.next_slice(1);
        world.sent({"ny-1", "repl", "10.5.1.1"}, 100 * kPacketBytes);
        world.received({"chi-1", "repl", "10.5.2.1", "no"}, 100 * kPacketBytes);
        EXPECT_EQ(world.totals(), (Totals{{wait == 3 ? "alice end-user" : "repl initiator", 100 * kPacketBytes}}));
    }
}

// A store on `host` answers a client that has no agent. The amounts are packets.
void served(World& world, const std::string& host, const std::string& client, std::uint64_t sent,
            std::uint64_t received) {
    world.saw({host, "repl", client, "no"}, sent * kPacketBytes, received * kPacketBytes);
}

std::uint64_t of_end_users(const World& world) {
    return world.totals(bytes, "basis")["end-user"];
}

TEST(Ledger, DividesOnlyTheDirectionThatACounterCounts) {
    for (const std::uint64_t uploaded : {5, 30, 300, 30'000}) {
        for (const bool labelled : {true, false}) {
            World uploads({"chi-1"});
            served(uploads, "chi-1", "10.5.2.9", 100, uploaded);
            uploads.counted("chi-1", "downloader", 100'000, labelled ? "ny" : "");
            EXPECT_EQ(of_end_users(uploads), 0) << uploaded;

            World downloads({"ny-1"});
            served(downloads, "ny-1", "10.5.1.9", 100, uploaded);
            downloads.counted("ny-1", "downloader", 100'000, labelled ? "chi" : "");
            EXPECT_EQ(downloads.totals(), (Totals{{"downloader end-user", 100 * kPacketBytes}})) << uploaded;
        }
    }
}

TEST(Ledger, DoesNotGiveAnUploadToThoseWhoDownloadInTheServicesOwnSite) {
    World world({"chi-1"});
    served(world, "chi-1", "10.5.1.9", 1000, 0);
    served(world, "chi-1", "10.5.2.9", 0, 100);
    world.counted("chi-1", "downloader", 1'000'000);
    EXPECT_EQ(of_end_users(world), 0);
}

TEST(Ledger, EstimatesACachesFetchesByWhatItServed) {
    World world({"chi-1"});
    served(world, "chi-1", "10.5.1.9", 1000, 0);
    world.received({"chi-1", "repl", "10.5.2.9"}, 100 * kPacketBytes);
    world.counted("chi-1", "alice", 1'000'000);
    EXPECT_EQ(world.totals(estimated_bytes), (Totals{{"alice end-user", 100 * kPacketBytes}}));
}

TEST(Ledger, DividesNeitherOfTwoEqualDirectionsUnlessItIsToldWhich) {
    World world({"chi-1"});
    served(world, "chi-1", "10.5.2.9", 100, 100);
    world.counted("chi-1", "alice", 100'000);
    EXPECT_EQ(of_end_users(world), 0);
    world.network.services[0].counts_sent = true;
    EXPECT_EQ(of_end_users(world), 0);
    world.network.services[0].counts_sent = false;
    EXPECT_EQ(of_end_users(world), 100 * kPacketBytes);
}

TEST(Ledger, GivesAcknowledgementsToThoseWhoseBytesTheyAcknowledge) {
    for (const bool counts_the_upload : {true, false}) {
        World world({"ny-1"});
        for (Rows* rows : {&world.slices[0].traffic, &world.slices[0].service_traffic}) {
            rows->add({"ny-1", "repl", "7", "program", "", "chi", "ny", "10.5.2.1", "10.5.1.9", "tcp", "80", "no", ""},
                      {5000 * 52 + 1448, 10'000 * kPacketBytes, 5000, 10'000, 0, 0});
        }
        world.counted("ny-1", "alice", counts_the_upload ? 10'000'000 : 1448);
        EXPECT_NEAR(of_end_users(world), counts_the_upload ? 5000 * 52 + 1448 : 1500, 1);
    }
}

TEST(Ledger, LeavesAClientThatAnAgentKnowsItsBytesAndChargesThemOnce) {
    for (const std::string name_at_store : {"alice", "key-1"}) {
        World world({"ny-1", "chi-1"});
        served(world, "ny-1", "10.5.1.1", 90, 0);
        world.received({"chi-1", "alice", "10.5.2.1"}, 90 * kPacketBytes);
        served(world, "ny-1", "10.5.1.9", 10, 0);
        world.counted("ny-1", name_at_store, 90'000);
        world.counted("ny-1", "bob", 10'000);
        EXPECT_EQ(world.totals().at("alice initiator"), 90 * kPacketBytes);
        EXPECT_EQ(world.totals(bytes, "user").at("alice"), 90 * kPacketBytes);
        EXPECT_EQ(of_end_users(world), 10 * kPacketBytes);
    }
}

TEST(Ledger, CallsASplitAnEstimateIfMoreIsCountedThanWasMoved) {
    auto world = replicating(100);
    world.counted("ny-1", "alice", 100'000, "chi");
    world.counted("ny-1", "bob", 900'000, "chi");
    EXPECT_EQ(world.charged().total(estimated_bytes), 100 * kPacketBytes);
}

TEST(Ledger, LeavesWithAServiceWhatItCountsForNobody) {
    auto world = replicating(100);
    world.counted("ny-1", "alice", 60'000);
    world.counted("ny-1", "", 40'000);
    EXPECT_EQ(world.totals(), (Totals{{"alice end-user", 60 * kPacketBytes}, {"repl service", 40 * kPacketBytes}}));
}

TEST(Ledger, PutsTheNfsRequesterBeforeAServicesEndUser) {
    World world({"ny-1", "chi-1"});
    world.sent({"ny-1", "repl", "10.5.1.1", "no", "2049"}, kPacketBytes);
    world.received({"chi-1", "alice", "10.5.2.1", "yes", "2049"}, kPacketBytes);
    world.counted("ny-1", "bob", 1000);
    EXPECT_EQ(world.totals(), (Totals{{"alice nfs", kPacketBytes}}));
}

TEST(Balance, HasNoUnexplainedBytesWithoutASwitchAndMayHaveNegativeOnes) {
    const auto world = replicating(100);
    Balance balance;
    balance.add(world.charged(), world.network.links[0]);
    EXPECT_EQ(balance.unexplained_bytes(), std::nullopt);
    balance.switch_bytes = 100 * kPacketBytes;
    EXPECT_EQ(balance.unexplained_bytes(), -1400);
}

struct Flow {
    std::string user, from, to;
    bool pulled;
    std::uint64_t offered, delivered;
};

std::uint64_t pick(std::uint64_t from, std::uint64_t until) {
    return *rc::gen::resize(100, rc::gen::inRange(from, until));
}

std::vector<Flow> some_flows() {
    std::vector<Flow> flows(pick(1, 12));
    for (auto& flow : flows) {
        const auto delivered = pick(1, std::uint64_t{1} << 50);
        flow = {fmt::format("user{}", pick(0, 4)),           fmt::format("ny-{}", pick(1, 4)),
                fmt::format("chi-{}", pick(1, 4)),           pick(0, 2) == 1,
                delivered + pick(0, 2) * pick(0, delivered), delivered};
    }
    return flows;
}

// Gives each flow a port of its own. `blur` may take detail from each sighting.
template <class Blur>
void play(World& world, const std::vector<Flow>& flows, Blur blur) {
    for (int port = 0; const auto& flow : flows) {
        Socket sender{flow.from, flow.pulled ? "www" : flow.user, address_of(flow.to), flow.pulled ? "no" : "yes",
                      std::to_string(++port)};
        Socket receiver{flow.to, flow.pulled ? flow.user : "www", address_of(flow.from), flow.pulled ? "yes" : "no",
                        sender.port};
        if (world.slices[0].watched.contains(flow.from)) {
            world.sent(blur(sender), flow.offered);
        }
        if (world.slices[0].watched.contains(flow.to)) {
            world.received(blur(receiver), flow.delivered);
        }
    }
}

const std::vector<std::string> kEveryHost{"ny-1", "ny-2", "ny-3", "chi-1", "chi-2", "chi-3"};

RC_GTEST_PROP(Ledger, ChargesEachFlowOnceToWhoeverTheRulesName, ()) {
    auto agents = kEveryHost;
    std::erase_if(agents, [](const auto&) { return pick(0, 3) == 0; });
    World world(agents);
    const auto flows = some_flows();
    play(world, flows, std::identity{});

    Totals expected;
    for (const auto& flow : flows) {
        const bool from = world.slices[0].watched.contains(flow.from);
        const bool to = world.slices[0].watched.contains(flow.to);
        if (from || to) {
            expected[(flow.pulled ? to : from) ? flow.user + " initiator"
                     : flow.pulled             ? "www server"
                                               : "(unwatched) unwatched"] += to ? flow.delivered : flow.offered;
        }
    }
    RC_ASSERT(world.totals() == expected);
}

RC_GTEST_PROP(Ledger, KeepsTheTotalWhenPortsOwnersOrReceiversPeersAreDropped, ()) {
    World world(kEveryHost);
    const auto flows = some_flows();
    play(world, flows, [](Socket socket) {
        const auto loss = pick(0, 4);
        socket.port = loss > 0 ? kOther : socket.port;
        if (loss == 2) {
            socket = {socket.host, "(unattributed)", socket.peer, "", ""};
        } else if (loss == 3 && socket.host.starts_with("chi")) {
            socket.peer = socket.local = socket.protocol = kOther;
        }
        return socket;
    });
    const auto rows = world.charged();
    RC_ASSERT(rows.total(bytes) == world.slices[0].traffic.total(traffic::received_bytes));
    RC_ASSERT(rows.total(packets) == world.slices[0].traffic.total(traffic::received_packets));
    RC_ASSERT(rows.total(offered_bytes) >= world.slices[0].traffic.total(traffic::sent_bytes));
}

RC_GTEST_PROP(Ledger, OwnsUpToWhatASenderWithoutPeersMayHaveCountedTwice, ()) {
    World world(kEveryHost);
    play(world, some_flows(), [](Socket socket) {
        if (pick(0, 2) == 0) {
            socket.port = socket.peer = socket.local = kOther;
        }
        return socket;
    });
    const auto rows = world.charged();
    const auto truth = world.slices[0].traffic.total(traffic::received_bytes);
    RC_ASSERT(rows.total(bytes) >= truth);
    RC_ASSERT(rows.total(bytes) - truth <= rows.total(doubtful_bytes));
}

RC_GTEST_PROP(Ledger, NeverAddsAServicesCounters, ()) {
    const auto packet_count = pick(1, 1'000'000'000);
    auto world = replicating(packet_count);
    for (auto counters = pick(0, 8); counters > 0; --counters) {
        world.counted(*rc::gen::element("ny-1", "chi-1"), fmt::format("user{}", pick(0, 5)),
                      pick(0, 1000 * packet_count), *rc::gen::element<std::string>("", "chi", "ny", "oslo"));
    }
    const auto rows = world.charged();
    RC_ASSERT(rows.total(bytes) == packet_count * kPacketBytes);
    RC_ASSERT(rows.total(offered_bytes) == packet_count * kPacketBytes);
    RC_ASSERT(rows.total(packets) == packet_count);
}

RC_GTEST_PROP(Apportion, AddsUpAndStaysWithinOneOfTheIdeal, (std::uint64_t total, std::vector<std::uint32_t> small)) {
    const std::vector<std::uint64_t> weights(small.begin(), small.end());
    const auto whole = std::reduce(weights.begin(), weights.end());
    RC_PRE(whole > 0U);
    const auto parts = apportion(total, weights);
    RC_ASSERT(std::reduce(parts.begin(), parts.end()) == total);
    for (std::size_t i = 0; i < parts.size(); ++i) {
        RC_ASSERT(parts[i] - scaled(total, weights[i], whole) <= 1U);
    }
}

}  // namespace
}  // namespace inquest::ledger
