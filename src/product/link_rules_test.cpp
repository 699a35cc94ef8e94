#include <gmock/gmock.h>

#include "alerting/simulation.h"
#include "base/error.h"
#include "links/model/datasets.h"
#include "links/model/settings.h"
#include "product/modules.h"
#include "slo/settings.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// A link of 80 Mbit/s from ny-1 to chi-1, with a switch.
class WatchedLink : public testing::Test, public Simulation {
protected:
    using Mbits = std::map<std::string, std::uint64_t>;

    WatchedLink() : Simulation(product().rules, {.all_hosts = true}) {
        auto& network = config.edit<Network>();
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.switches = {{.name = "edge"}};
        network.links = {{"ny:chi", 80e6, {{"ny", "chi"}}, {{"edge", "wan0"}}, 0}};
        network.services = {{.name = "replicator", .match = {{{"user", {"replicator"}}}}}};
    }

    void carry(Seconds seconds, const Mbits& users, std::uint64_t strangers_mbit = 0) {
        live(seconds, [&] {
            Frame sender{.start = now, .coverage = {{"traffic", {now, now + 1}}}};
            std::uint64_t all = strangers_mbit * 125;
            for (const auto& [user, mbit] : users) {
                const auto packets = mbit * 125;
                sender.rows(traffic::dataset())
                    .add({user, "7", "tool", "", "", "chi", "ny", "10.5.2.1", "10.5.1.1", "tcp", "1", "yes", ""},
                         {packets * 1000, 0, packets});
                all += packets;
            }
            sender.rows(addresses::dataset()).add({"10.5.2.1", "ny"}, {1});
            store.add("ny-1", std::move(sender));
            Frame polled{.start = now, .coverage = {{switches::source("edge", "wan0"), {now, now + 1}}}};
            polled.rows(switches::dataset()).add({"edge", "wan0", "out"}, {all * 1000, all, 0, 0, 1});
            store.add("hub", std::move(polled));
        });
    }

    struct Flow {
        std::string user;
        std::uint64_t mbit = 0;
        std::uint64_t lost_percent = 0;
        std::uint64_t waiting_ms = 0;
    };

    // Each flow has a job and a host of its own, and the receiver has an agent.
    void deliver(Seconds seconds, const std::vector<Flow>& flows) {
        network().links[0].members.clear();
        live(seconds, [&] {
            Frame receiver{.start = now, .coverage = {{"traffic", {now, now + 1}}}};
            receiver.rows(addresses::dataset()).add({"10.5.1.1", "chi"}, {1});
            for (int number = 1; number <= 2; ++number) {
                const auto address = "10.5.2." + std::to_string(number);
                Frame sender{.start = now, .coverage = {{"traffic", {now, now + 1}}}};
                sender.rows(addresses::dataset()).add({address, "ny"}, {1});
                if (number <= std::ssize(flows)) {
                    const Flow& flow = flows[number - 1];
                    const auto sent = flow.mbit * 125;
                    const auto lost = sent * flow.lost_percent / 100;
                    sender.rows(traffic::dataset())
                        .add({flow.user, "7", "tool", "slurm:" + std::to_string(number), "", "chi", "ny", address,
                              "10.5.1.1", "tcp", "1", "yes", "", "cs0"},
                             {sent * 1000, 0, sent, 0, 0, lost, 0, 0, 10'000, 1, 0, flow.waiting_ms});
                    receiver.rows(traffic::dataset())
                        .add(
                            {"www", "7", "tool", "", "", "ny", "chi", "10.5.1.1", address, "tcp", "1", "no", "", "cs0"},
                            {0, (sent - lost) * 1000, 0, sent - lost});
                }
                store.add("ny-" + std::to_string(number), std::move(sender));
            }
            store.add("chi-1", std::move(receiver));
        });
    }

    Network& network() { return config.edit<Network>(); }

    void set_objective(double bits_per_second) {
        config.edit<Slas>() = {{.name = "copies",
                                .match = {{{"service", {"replicator"}}}},
                                .window = 10,
                                .link = "ny:chi",
                                .min_bits_per_second = bits_per_second}};
    }

    std::vector<Finding> of_kind(std::string_view kind) const {
        auto all = findings();
        std::erase_if(all, [&](const Finding& finding) { return finding.kind != kind; });
        return all;
    }
};

TEST_F(WatchedLink, AServiceSqueezedOffAFullLinkIsOnePageThatNamesWhoGrew) {
    carry(70, {{"replicator", 40}, {"erin", 10}});
    carry(50, {{"replicator", 12}, {"erin", 4}, {"mallory", 63}});
    carry(50, {{"replicator", 40}, {"erin", 10}});
    ASSERT_THAT(findings(), SizeIs(1));
    const auto page = findings()[0];
    EXPECT_EQ(page.severity, kPage);
    EXPECT_EQ(page.subject, "replicator, erin on ny:chi");
    EXPECT_EQ(page.started_at, kStart + 70);
    EXPECT_LE(page.detected_at, kStart + 80);
    EXPECT_NEAR(page.ended_at.value_or(0) - kStart, 120, 10);
    const auto evidence = evidence_of(page);
    ASSERT_EQ(evidence["grew"].size(), 1U);
    EXPECT_EQ(evidence["grew"][0]["user"], "mallory");
    EXPECT_EQ(evidence["grew"][0]["bits_per_second"], 63e6);
    EXPECT_THAT(evidence["command"], HasSubstr("inquest explain ny:chi --since"));
}

TEST_F(WatchedLink, ALinkThatStaysFullPagesThoughNobodyLostHalf) {
    carry(40, {{"replicator", 40}});
    carry(50, {{"replicator", 30}, {"mallory", 49}});
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_THAT(findings(kPage)[0].evidence, HasSubstr("ny:chi is full"));
}

TEST_F(WatchedLink, ALinkWhoseAgentsSendMinutesPagesAfterItsFirstFullMinute) {
    network().links[0].members.clear();
    keep = kHour;
    for (const std::uint64_t mbit : {40, 41, 39, 40, 79}) {
        EXPECT_THAT(findings(), IsEmpty());
        live(kMinute - now % kMinute, [] {});
        const Seconds start = now - kMinute;
        Frame sender{.start = start, .span = kMinute, .coverage = {{"traffic", {start, now}}}};
        sender.coverage[0].resolution = kMinute;
        sender.rows(traffic::dataset())
            .add({"mallory", "7", "tool", "", "", "chi", "ny", "10.5.2.1", "10.5.1.1", "tcp", "1", "yes", ""},
                 {mbit * 125'000 * kMinute, 0, mbit * 125 * kMinute});
        sender.rows(addresses::dataset()).add({"10.5.2.1", "ny"}, {kMinute});
        store.add("ny-1", std::move(sender));
        live(10, [] {});
    }
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_THAT(findings(kPage)[0].evidence, HasSubstr("ny:chi is full"));
}

TEST_F(WatchedLink, AFloodFromANewHostIsNotLeftToWhoeverElseGrewALittle) {
    carry(70, {{"replicator", 40}, {"erin", 1}});
    for (int second = 0; second < 50; ++second) {
        Frame flood{.start = now, .coverage = {{"traffic", {now, now + 1}}}};
        flood.rows(traffic::dataset())
            .add({"mallory", "8", "tool", "", "", "chi", "ny", "10.5.2.2", "10.5.1.1", "tcp", "2", "yes", ""},
                 {65 * 125'000, 0, 65 * 125});
        flood.rows(addresses::dataset()).add({"10.5.2.2", "ny"}, {1});
        store.add("ny-2", std::move(flood));
        carry(1, {{"replicator", 12}, {"erin", 2}}, 65);
    }
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_THAT(findings(kPage)[0].evidence, HasSubstr("full: mallory (tool on ny-2) began to send 65.0 Mbit/s"));
}

TEST_F(WatchedLink, AFloodThatNoAgentSawIsNobodys) {
    carry(70, {{"replicator", 40}, {"erin", 1}});
    carry(50, {{"replicator", 12}, {"erin", 7}}, 60);
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_THAT(findings(kPage)[0].evidence,
                HasSubstr("No largest user can be named, because too much is unknown: no agent saw"));
}

TEST_F(WatchedLink, UsersWhoFinishAndAShortTransferThatFillsTheLinkPageNobody) {
    carry(40, {{"replicator", 30}, {"erin", 20}});
    carry(15, {{"replicator", 30}, {"frank", 49}});
    carry(40, {{"replicator", 30}});
    EXPECT_THAT(findings(kPage), IsEmpty());
}

TEST_F(WatchedLink, AServiceThatSlowsOnALinkWithRoomIsANotice) {
    carry(40, {{"replicator", 30}, {"erin", 30}});
    carry(30, {{"replicator", 5}, {"erin", 30}});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].severity, kNotice);
    EXPECT_EQ(findings()[0].subject, "replicator on ny:chi");
}

TEST_F(WatchedLink, AnUnexplainedShareIsANoticeForAsLongAsItLasts) {
    carry(30, {{"erin", 40}}, 1);
    carry(60, {{"erin", 40}}, 15);
    carry(100, {{"erin", 40}});
    ASSERT_THAT(findings(), SizeIs(1));
    const auto notice = findings()[0];
    EXPECT_EQ(notice.kind, "unexplained");
    EXPECT_EQ(notice.started_at, kStart + 30);
    EXPECT_EQ(notice.ended_at, kStart + 90);
    EXPECT_EQ(evidence_of(notice)["unexplained_bits_per_second"], 15e6);
}

TEST_F(WatchedLink, AServicesLeastRateIsOwedOnlyWhileItAsksOnAFullLink) {
    set_objective(20e6);
    carry(30, {{"replicator", 30}});
    carry(10, {{"replicator", 5}});
    carry(10, {{"mallory", 79}});
    carry(20, {{"replicator", 10}, {"mallory", 69}});
    carry(50, {{"replicator", 30}});

    const auto report =
        answer(product().queries, {.command = "sla", .range = {kStart, now}, .now = now}, store, config);
    EXPECT_EQ(report.at(0, "breach_minutes"), Cell(20.0 / 60));
    EXPECT_EQ(report.at(0, "idle_minutes"), Cell(20.0 / 60));
    EXPECT_EQ(report.at(0, "attainment"), Cell(0.8));
    ASSERT_THAT(of_kind("sla"), SizeIs(1));
    EXPECT_EQ(of_kind("sla")[0].started_at, kStart + 50);
    EXPECT_EQ(of_kind("sla")[0].ended_at, kStart + 70);
    EXPECT_EQ(evidence_of(of_kind("sla")[0])["grew"][0]["user"], "mallory");
}

TEST_F(WatchedLink, APageTellsWhoCausedItAndWhoWasHurtAndIsFoundByEither) {
    deliver(70, {{"replicator", 40}});
    deliver(40, {{"replicator", 10, 20, 1000}, {"mallory", 90, 20}});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(evidence_of(findings()[0])["text"],
              "Since 2027-01-16T00:01:10Z, ny:chi has been full: mallory (tool in slurm:2 on ny-2) began to send 90.0 "
              "Mbit/s. "
              "As a result, replicator on ny-1 lost 20% of its bytes and fell from 40.0 Mbit/s to 8.00 Mbit/s.");
    EXPECT_EQ(findings()[0].subject, "replicator on ny:chi");
    for (const auto& [field, name] : {std::pair{"user", "mallory"}, {"job", "slurm:2"}, {"host", "ny-2"}}) {
        EXPECT_TRUE(matches(findings()[0], {field, name})) << field;
    }
}

TEST_F(WatchedLink, LossOnALinkWithRoomIsOneFindingThatBlamesNobodyAndEndsWithIt) {
    deliver(30, {{"alice", 10}, {"bob", 20}});
    deliver(100, {{"alice", 10, 4}, {"bob", 20, 4}});
    deliver(200, {{"alice", 10}, {"bob", 20}});
    ASSERT_THAT(findings(), SizeIs(1));
    const auto page = findings()[0];
    EXPECT_EQ(std::pair(page.kind, page.severity), std::pair(std::string("loss"), std::string(kPage)));
    EXPECT_EQ(std::pair(page.started_at, page.ended_at), std::pair(kStart + 30, std::optional(kStart + 130)));
    EXPECT_TRUE(evidence_of(page)["caused_by"].is_null());
}

TEST_F(WatchedLink, AnSlaIsBreachedWheneverTheServiceKeptAskingAndOnlyThen) {
    set_objective(20e6);
    const auto breach_minutes = [&](const std::vector<Flow>& flows) {
        deliver(30, flows);
        return answer(product().queries, {.command = "sla", .range = {now - 30, now}, .now = now}, store, config)
            .at(0, "breach_minutes");
    };
    EXPECT_EQ(breach_minutes({{"replicator", 5, 2, 1000}}), Cell(0.5));
    EXPECT_EQ(breach_minutes({{"replicator", 25, 40}}), Cell(0.5));
    EXPECT_EQ(breach_minutes({{"replicator", 5, 2}}), Cell(0.));
    EXPECT_EQ(breach_minutes({{"replicator", 5}, {"bob", 70}}), Cell(0.));
}

TEST_F(WatchedLink, ALinkStillPagesWhenNoMoreSeriesCanBeWatchedAndAFindingSaysSo) {
    Baselines crowd(store, now);
    for (std::size_t number = 0; number < Baselines::kMostOfAgent; ++number) {
        crowd.series(std::to_string(number), {})->add(now, 1);
    }
    store.put(crowd.take_records(now, true));
    restart();
    carry(120, {{"alice", 40}});
    carry(60, {{"alice", 79}});
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_EQ(findings(kPage)[0].kind, "congestion");
    EXPECT_EQ(findings(kNotice).at(0).kind, "unwatched-series");
}

TEST_F(WatchedLink, ARuleThatKeepsFailingIsAFindingWithItsReason) {
    carry(120, {{"alice", 40}});
    set_objective(1e6);
    config.edit<Slas>()[0].link = "gone";
    for (int round = 0; round < 12; ++round) {
        EXPECT_THROW(carry(10, {{"alice", 40}}), Error);
        EXPECT_TRUE(round > 4 || findings(kPage).empty()) << "The time before it was configured is no lag.";
    }
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_EQ(findings(kPage)[0].kind, "rules-behind");
    EXPECT_THAT(findings(kPage)[0].evidence, HasSubstr("there is no link 'gone'"));
}

TEST_F(WatchedLink, AReceiverThatKeepsFailingIsAFindingUntilItWorksAgain) {
    duties.failing_receivers = {{"chat", now, "HTTP 404: no_service"}};
    carry(100, {});
    EXPECT_THAT(findings(), IsEmpty());
    carry(40, {});
    duties.failing_receivers.clear();
    carry(40, {});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_THAT(findings()[0].evidence, HasSubstr("no_service"));
    EXPECT_TRUE(findings()[0].ended_at);
}

TEST_F(WatchedLink, AServiceWhoseConnectionOnlySendsAgainWhatIsLostIsABreach) {
    set_objective(20e6);
    deliver(60, {{"replicator", 1, 100}});
    EXPECT_THAT(findings(kPage), testing::Contains(testing::Field(&Finding::kind, "sla")));
}

}  // namespace
}  // namespace inquest
