#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fmt/core.h>

#include "base/error.h"
#include "links/model/datasets.h"
#include "links/query/links.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::Not;

// A link of 1,000 packets a second from ny-1 and ny-2 to chi-1 and chi-2.
class Health : public testing::Test {
protected:
    static constexpr Seconds kStart = 1'800'000'000;
    static constexpr std::int64_t kPacket = 1000;
    static constexpr std::string_view kGroup = "239.1.1.1";

    Health() {
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.switches = {{.name = "edge"}};
        network.links = {{"ny:chi", 8.0 * 1000 * kPacket, {{"ny", "chi"}}, {}, 0}};
    }

    struct Flow {
        std::string user;
        int number = 1;  // Of both its hosts.
        std::uint64_t sent = 0;
        std::uint64_t lost = 0;
        std::string dscp = "cs0";
        std::uint64_t rtt_ms = 0;
        std::uint64_t queue_ms = 0;  // If so, its data waits too.
        std::uint64_t returned = 0;
    };

    static std::string address(std::string_view site, int number) {
        return fmt::format("10.5.{}.{}", site == "ny" ? 2 : 1, number);
    }

    Frame& frame_of(std::string_view site, int number) { return frames_[fmt::format("{}-{}", site, number)]; }
    Rows& rows_of(std::string_view site, int number) { return frame_of(site, number).rows(traffic::dataset()); }

    void send(const Flow& flow) {
        const auto from = address("ny", flow.number);
        const auto to = address("chi", flow.number);
        const auto* const protocol = flow.rtt_ms > 0 ? "tcp" : "udp";
        const auto arrived = flow.sent - flow.lost;
        rows_of("ny", flow.number)
            .add({flow.user, "7", "tool", "", "", "chi", "ny", from, to, protocol, flow.user, "yes", "", flow.dscp},
                 {flow.sent * kPacket, flow.returned * kPacket, flow.sent, flow.returned, 0, 0, 0, 0,
                  flow.rtt_ms * 1000, flow.rtt_ms > 0 ? 1U : 0U, flow.queue_ms * 1000, flow.queue_ms > 0 ? 1000U : 0U});
        rows_of("chi", flow.number)
            .add({"www", "7", "tool", "", "", "ny", "chi", to, from, protocol, flow.user, "no", "", flow.dscp},
                 {0, arrived * kPacket, 0, arrived});
        carried_ += arrived;
    }

    void publish(std::uint64_t packets) {
        rows_of("ny", 1).add(
            {"feed", "7", "tool", "", "", traffic::kNoSite, "ny", "10.5.2.1", kGroup, "udp", "9", "yes"},
            {packets * kPacket, 0, packets});
    }

    void subscribe(int number, std::string_view user, std::uint64_t packets, std::string_view source = "10.5.2.1") {
        rows_of("chi", number)
            .add({user, "7", "tool", "", "", "ny", "chi", "", kGroup, "udp", "9", "no", source},
                 {0, packets * kPacket, 0, packets});
    }

    void live(Seconds seconds, const std::function<void()>& fill) {
        for (const Seconds end = now + seconds; now < end; now += span) {
            fill();
            for (const auto& [site, number] : {std::pair{"ny", 1}, {"ny", 2}, {"chi", 1}, {"chi", 2}}) {
                const auto host = fmt::format("{}-{}", site, number);
                Frame frame = std::exchange(frames_[host], {});
                frame.start = now;
                frame.span = span;
                frame.rows(addresses::dataset()).add({address(site, number), site}, {1});
                frame.cover({"traffic", {now, now + span}});
                history.add(host, std::move(frame));
            }
            Frame polled{
                .start = now, .span = span, .coverage = {{switches::source("edge", "wan0"), {now, now + span}}}};
            polled.rows(switches::dataset())
                .add({"edge", "wan0", "out"},
                     {carried_ * kPacket, carried_, 0, 0, 1, 0, 0, 0, busiest_second * kPacket});
            history.add("hub", std::move(polled));
            carried_ = 0;
        }
    }

    void carry(Seconds seconds, const std::vector<Flow>& flows) {
        live(seconds, [&] { std::ranges::for_each(flows, [&](const Flow& flow) { send(flow); }); });
    }

    Table ask(const std::string& command = "explain", Parameters more = {}) const {
        more.insert(more.end(), {{"since", std::to_string(kStart)}, {"until", std::to_string(now)}});
        if (command == "explain") {
            more.emplace_back("subject", "ny:chi");
        }
        return answer({links_query(), explain_query()}, parse_query(command, more, now + kHour), history, config);
    }

    Table section(std::string_view name) const {
        const auto all = ask().sections;
        return all.at(std::ranges::find(all, name, &Table::name) - all.begin());
    }

    Config config;
    Network& network = config.edit<Network>();
    MemoryHistory history;
    Seconds now = kStart;
    Seconds span = 1;
    std::uint64_t busiest_second = 0;

private:
    std::map<std::string, Frame> frames_;
    std::uint64_t carried_ = 0;
};

TEST_F(Health, TcpThatHasBackedOffStillShowsThatItsClassIsFull) {
    carry(20, {{"replicator", 1, 200, 0, "cs1", 5}, {"alice", 1, 100}});
    carry(20, {{"replicator", 1, 1, 0, "cs1", 5, 1}, {"alice", 1, 100}, {"mallory", 2, 400, 200, "cs1"}});
    EXPECT_THAT(ask().title, testing::AllOf(HasSubstr("the class cs1 of ny:chi"), HasSubstr(": mallory (")));
}

TEST_F(Health, GivesThePeakAndTheTimeSpentFull) {
    carry(39, {{"alice", 1, 400}});
    carry(42, {{"alice", 1, 400}, {"bob", 2, 590}});
    carry(39, {{"alice", 1, 400}});
    EXPECT_THAT(ask().title, testing::EndsWith("It was full for 42s."));
    const auto links = ask("links");
    EXPECT_EQ(links.at(0, "peak_use"), Cell(0.99));
    EXPECT_EQ(links.at(0, "full_seconds"), Cell(std::int64_t{42}));
    EXPECT_EQ(links.at(0, "loss"), Cell(0.));
    EXPECT_EQ(ask("links", {{"every", "1m"}}).at(1, "full_seconds"), Cell(std::int64_t{21}));
}

TEST_F(Health, FindsAShortTroubleInALongRangeToTheSecond) {
    carry(1003, {{"alice", 1, 400}});
    carry(13, {{"alice", 1, 400, 200}, {"mallory", 2, 1600, 800}});
    carry(500, {{"alice", 1, 400}});
    const auto table = ask();
    EXPECT_THAT(table.title, HasSubstr("From 2027-01-15T08:16:43Z to 2027-01-15T08:16:56Z, ny:chi was full: mallory"));
    EXPECT_EQ(table.figure("full_seconds"), Cell(std::int64_t{13}));
    EXPECT_EQ(table.figure("peak_use"), Cell(1.));
}

TEST_F(Health, KnowsThePeakOfRolledUpMinutesOnlyFromTheSwitch) {
    span = kMinute;
    network.links[0].members = {{"edge", "wan0"}};
    carry(2 * kMinute, {{"alice", 1, 6000}});
    for (const auto* name : {"peak_use", "full_seconds", "rtt_ms"}) {
        EXPECT_EQ(ask().figure(name), Cell{}) << name;
    }
    EXPECT_EQ(ask().at(0, "peak_bits_per_second"), Cell{});
    busiest_second = 700;
    carry(kMinute, {{"alice", 1, 6000}});
    EXPECT_EQ(ask("links", {{"every", "1m"}}).at(2, "peak_use"), Cell(0.7));
}

TEST_F(Health, NamesWhoFilledAConfiguredClass) {
    network.links[0].classes = {{"bulk", {"cs1", "af11"}, 8.0 * 300 * kPacket}};
    carry(20, {{"alice", 1, 100, 0, "af11"}, {"carol", 1, 400}});
    carry(20, {{"alice", 1, 100, 50, "af11"}, {"carol", 1, 400}, {"mallory", 2, 500, 250, "cs1"}});
    EXPECT_THAT(
        ask().title,
        testing::EndsWith("Since 2027-01-15T08:00:20Z, the class bulk of ny:chi has been full at 2.40 Mbit/s: mallory "
                          "(tool on ny-2) began to send 4.00 Mbit/s. As a result, alice on ny-1 lost 50% of its bytes "
                          "and fell from 800 kbit/s to 400 kbit/s."));
    const auto classes = ask("explain", {{"by", "class"}, {"where", "class=bulk"}});
    EXPECT_EQ(classes.at(0, "lost_bytes"), Cell(300 * kPacket * 20));
    EXPECT_THROW(ask("explain", {{"where", "dscp=8"}}), Error);
}

TEST_F(Health, DoesNotBlameWhoAddsTheLastDrop) {
    carry(20, {{"alice", 1, 420}, {"bob", 2, 420}});
    carry(20, {{"alice", 1, 420, 20}, {"bob", 2, 420, 20}, {"carol", 2, 210, 10}});
    EXPECT_THAT(ask().title, HasSubstr("has been full, and no one user can be named as the cause."));
}

TEST_F(Health, DoesNotBlameAnEarlierFloodForALaterOne) {
    carry(10, {{"alice", 1, 200}});
    carry(14, {{"alice", 1, 200, 100}, {"bob", 2, 1800, 900}});
    carry(12, {{"alice", 1, 200}});
    carry(8, {{"alice", 1, 200, 100}, {"mallory", 2, 1800, 900}});
    EXPECT_THAT(ask().title,
                HasSubstr("to 2027-01-15T08:00:24Z, ny:chi was full: bob (tool on ny-2) began to send 14.4 Mbit/s"));
    EXPECT_EQ(section("hurt").rows.size(), 2U);
}

TEST_F(Health, TakesLossOnTheWayToOneHostForNoFullClass) {
    carry(20, {{"alice", 1, 100, 8, "af41"}, {"mallory", 1, 400, 32, "af41"}, {"bob", 2, 200}});
    EXPECT_THAT(ask().title, HasSubstr("nothing shows that anybody's traffic is the cause"));
}

TEST_F(Health, DoesNotBlameTheTransferThatHadTheLinkToItselfBefore) {
    carry(30, {{"alice", 1, 1000, 0, "cs0", 10, 20}});
    carry(30, {{"alice", 1, 700, 20, "cs0", 10, 20}, {"mallory", 2, 340, 20}});
    EXPECT_THAT(ask().title,
                HasSubstr("Since 2027-01-15T08:00:30Z, ny:chi has been full: mallory (tool on ny-2) began to send"));
    EXPECT_THAT(ask().title,
                testing::EndsWith("The link had already been full since 2027-01-15T08:00:00Z or earlier."));
}

TEST_F(Health, IsFullBelowItsCapacityWhereTheRoundTripRisesWithTheLoad) {
    carry(20, {{"alice", 1, 50, 0, "cs0", 10}});
    carry(20, {{"alice", 1, 50, 0, "cs0", 40, 30}, {"bob", 2, 300, 0, "cs0", 40, 30}});
    EXPECT_EQ(ask().figure("full_seconds"), Cell(std::int64_t{20}));
    EXPECT_THAT(ask().title, HasSubstr("full below its capacity, at 2.80 Mbit/s: bob"));
    EXPECT_EQ(ask().figure("rtt_ms"), Cell(30.));
}

TEST_F(Health, IsNotFullForAQueueAtOneHostInTheOtherDirectionOrOnALongerRoute) {
    const std::vector<Flow> calm{{"alice", 1, 300, 0, "cs0", 10}, {"bob", 2, 300, 0, "cs0", 10}};
    const std::vector<std::vector<Flow>> queues{
        {{"alice", 1, 50, 0, "cs0", 10}, {"bob", 2, 600, 0, "cs0", 40, 30}},
        {{"alice", 1, 300, 0, "cs0", 40, 30, 900}, {"bob", 2, 300, 0, "cs0", 40, 30}},
        {{"alice", 1, 200, 0, "cs0", 40, 30}, {"bob", 2, 200, 0, "cs0", 40, 30}}};
    for (const auto& queued : queues) {
        carry(20, calm);
        carry(20, queued);
        EXPECT_EQ(ask().figure("full_seconds"), Cell(std::int64_t{0}));
    }
}

TEST_F(Health, TakesNoRestartOfAnAgentForALossAndLetsNoneHideOne) {
    const auto restart = [&](std::string_view site, const Flow& flow) {
        live(1, [&] {
            send(flow);
            frame_of(site, 1).rows(partial_seconds::dataset()).add({"traffic"}, {1});
            rows_of(site, 1).values(0)[site == "ny" ? traffic::sent_bytes : traffic::received_bytes] /= 10;
        });
    };
    carry(5, {{"alice", 1, 400}});
    restart("chi", {"alice", 1, 400});
    carry(5, {{"alice", 1, 400}});
    EXPECT_EQ(ask().at(0, "lost_bytes"), Cell(std::int64_t{0}));
    restart("ny", {"alice", 1, 400});
    carry(5, {{"alice", 1, 400, 20}});
    EXPECT_EQ(ask().at(0, "lost_bytes"), Cell(100 * kPacket));
}

TEST_F(Health, LeavesALossUnknownThatAnotherHopMayHaveCaused) {
    network.links[0].ends = {"oslo", "chi"};
    carry(20, {{"alice", 1, 100, 10}});
    EXPECT_EQ(ask().at(0, "lost_bytes"), Cell{});
    EXPECT_THAT(ask().title, Not(HasSubstr("lost")));
}

TEST_F(Health, CountsAFeedWhileAnybodySubscribesAndAsMissedOnlyWhatAMemberDidNotGet) {
    live(10, [&] { publish(100); });
    live(1, [&] { publish(100), subscribe(1, "early", 40); });
    live(9, [&] { publish(100), subscribe(1, "early", 100); });
    live(10, [&] { publish(100), subscribe(1, "early", 100), subscribe(2, "late", 100); });
    live(12, [&] { publish(100), frame_of("chi", 2).rows(silent_groups::dataset()).add({kGroup}, {1}); });
    live(5, [&] { publish(100), subscribe(2, "late", 100); });
    live(4, [&] { publish(100); });
    live(10, [&] { publish(100), subscribe(2, "late", 100); });
    live(2, [] {});
    const auto table = ask();
    ASSERT_EQ(table.rows.size(), 1U);
    EXPECT_EQ(table.at(0, "user"), Cell("feed"));
    EXPECT_EQ(table.at(0, "bytes"), Cell(3440 * kPacket));
    EXPECT_EQ(table.at(0, "lost_bytes"), Cell(1200 * kPacket));
    const auto subscribers = section("subscribers");
    EXPECT_EQ(subscribers.at(0, "user"), Cell("late"));
    EXPECT_EQ(subscribers.at(0, "missed_bytes"), Cell(1200 * kPacket));
    EXPECT_EQ(subscribers.at(0, "silent_seconds"), Cell(std::int64_t{4}));
    EXPECT_EQ(subscribers.at(1, "missed_bytes"), Cell(std::int64_t{0}));
}

TEST_F(Health, CountsAListedGroupWithoutSubscribersAndNoOther) {
    live(10, [&] { publish(100); });
    EXPECT_TRUE(ask().rows.empty());
    network.links[0].groups = {Prefix::parse("239.1.0.0/16")};
    EXPECT_EQ(ask().at(0, "estimated_bytes"), Cell(1000 * kPacket));
    live(10, [&] { publish(100), subscribe(1, "early", 100); });
    network.links[0].groups = {Prefix::parse("239.2.0.0/16")};
    EXPECT_TRUE(ask().rows.empty());
}

TEST_F(Health, ChargesAFeedFromAHostWithoutAnAgentToNobody) {
    live(10, [&] { subscribe(1, "whole", 100, "10.5.2.9"), subscribe(2, "lossy", 80, "10.5.2.9"); });
    EXPECT_EQ(ask().at(0, "user"), Cell("(unwatched)"));
    EXPECT_EQ(ask().at(0, "host"), Cell("10.5.2.9"));
    EXPECT_EQ(ask().at(0, "bytes"), Cell(1000 * kPacket));
    EXPECT_EQ(section("subscribers").at(0, "missed_bytes"), Cell(200 * kPacket));
    EXPECT_EQ(section("subscribers").at(1, "missed_bytes"), Cell{});
}

TEST_F(Health, CountsAFeedOnceThatTheFirstReleaseStoredWithoutSubscribers) {
    live(10, [&] {
        publish(100);
        for (const int number : {1, 2}) {
            rows_of("chi", number)
                .add({kUnattributed, "", "", "", "", "ny", "chi", kGroup, "10.5.2.1", "udp"},
                     {0, 100 * kPacket, 0, 100});
        }
    });
    EXPECT_EQ(ask().figure("attributed_bytes"), Cell(1000 * kPacket));
    EXPECT_EQ(ask().figure("largest_user"), Cell("feed"));
}

}  // namespace
}  // namespace inquest
