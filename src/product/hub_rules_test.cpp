#include <gmock/gmock.h>

#include "core/agents.h"
#include "core/retirement.h"
#include "fleet/reports.h"
#include "io/rules/made_up_requests.h"
#include "product/modules.h"
#include "slo/settings.h"

namespace inquest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class WatchingHub : public testing::Test, public StorageSimulation {
protected:
    WatchingHub() : StorageSimulation(product().rules, {.all_hosts = true, .agents = true}) { look_every = 2; }

    void hear(Seconds seconds, const std::vector<std::string>& hosts, bool stopping = false) {
        live(seconds, [&] {
            for (const auto& host : hosts) {
                store.put(std::vector{AgentReport{host, now * kNsPerSecond, "", {.stopping = stopping}}.record()});
            }
        });
    }

    void report(const std::string& host, const Finding& finding) {
        store.put(records_of_reports(host, frame_of_report(finding, now)));
    }

    // What an agent makes of a slow-down from kStart + 70 on: its finding while open, and once it has closed.
    static std::pair<Finding, Finding> seen_by_an_agent(const MadeUpRequests& slow, Seconds length = 20) {
        StorageSimulation agent(product().rules, {.own_host = "a"});
        agent.serve(70, {{.user = slow.user}});
        agent.serve(length, {slow});
        const auto open = agent.findings().at(0);
        agent.serve(20, {{.user = slow.user}});
        return {open, agent.findings().at(0)};
    }
};

TEST_F(WatchingHub, AgentsThatFallSilentTogetherAreOnePageUntilTheLastIsBack) {
    hear(30, {"a", "b", "c"});
    hear(60, {"c"});
    hear(20, {"a", "c"});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].kind, "silent-agent");
    EXPECT_EQ(findings()[0].subject, "a, b");
    EXPECT_EQ(findings()[0].ended_at, std::nullopt);
    hear(10, {"a", "b", "c"});
    EXPECT_NEAR(findings()[0].ended_at.value_or(0) - kStart, 110, 6);
}

TEST_F(WatchingHub, NeitherAnAgentThatSaidGoodbyeNorTheHubsOwnAbsenceIsASilence) {
    hear(30, {"a", "b"});
    hear(1, {"b"}, true);
    hear(60, {"a"});
    now += kHour;
    restart();
    hear(10, {});
    hear(40, {"a"});
    EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(WatchingHub, RetiringASilentHostEndsItsPage) {
    store.add("b", {.start = now, .coverage = {{"traffic", {now, now + 30}}}});
    hear(30, {"a", "b"});
    hear(60, {"a"});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].ended_at, std::nullopt);
    store.put(std::vector{retirement_of(store, "b", now)});
    store.add("b", {.start = now, .coverage = {{"switch:edge/wan0", {now - kHour, now + kHour}}}});
    hear(10, {"a"});
    EXPECT_NE(findings()[0].ended_at, std::nullopt);
}

TEST_F(WatchingHub, AStepOfItsOwnClockIsNoSilence) {
    hear(30, {"a"});
    step_clock(2 * kHour);
    hear(6, {});
    hear(40, {"a"});
    EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(WatchingHub, HostsThatReportOneServerMakeOneFindingWhichNamesALoadThatNoneOfThemSaw) {
    const auto [a_open, a_closed] = seen_by_an_agent({.server_ms = 9});
    const auto [b_open, b_closed] = seen_by_an_agent({.user = "globex", .server_ms = 9}, 30);
    live(80, [&] { store.add("c", storage_frame(now, {{.user = "hog", .ops = now < kStart + 70 ? 10U : 9000U}})); });
    report("a", a_open);
    report("b", b_open);
    hear(20, {});
    report("a", a_closed);
    report("a", a_open);
    hear(10, {});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].ended_at, std::nullopt);
    report("b", b_closed);
    hear(2, {});

    ASSERT_THAT(findings(), SizeIs(1));
    const auto page = findings()[0];
    EXPECT_THAT(page.about.at("host"), ElementsAre("a", "b"));
    EXPECT_EQ(page.subject, "acme, globex on 10.0.0.9");
    EXPECT_EQ(page.ended_at, kStart + 100);
    EXPECT_EQ(evidence_of(page)["neighbours"][0]["host"], "c");
}

TEST_F(WatchingHub, AReportThatComesAfterAnOutageJoinsTheFindingThatHasClosed) {
    const auto closed = seen_by_an_agent({.server_ms = 9}).second;
    now += 110;
    report("a", closed);
    hear(10, {});
    report("b", closed);
    hear(2, {});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_THAT(findings()[0].about.at("host"), ElementsAre("a", "b"));
}

TEST_F(WatchingHub, AFindingFollowsItsAgentsDiagnosisFromTheQueueToTheServer) {
    StorageSimulation agent(product().rules, {.own_host = "a"});
    agent.serve(100, {{}});
    for (const auto& [slow, cause] :
         {std::pair(MadeUpRequests{.queue_ms = 9}, "queue"), {{.server_ms = 30}, "server"}}) {
        agent.serve(20, {slow});
        hear(agent.now - now, {});
        report("a", agent.findings().at(0));
        hear(2, {});
        ASSERT_THAT(findings(), SizeIs(1));
        EXPECT_EQ(findings()[0].only("cause"), cause);
        EXPECT_EQ(evidence_of(findings()[0])["cause"], cause);
    }
}

TEST_F(WatchingHub, EachClientsQueueIsItsOwnTrouble) {
    const auto open = seen_by_an_agent({.queue_ms = 9}).first;
    now += 90;
    report("a", open);
    report("b", open);
    hear(2, {});
    EXPECT_THAT(findings(), SizeIs(2));
}

TEST_F(WatchingHub, ABreachThatComesAndGoesIsOnePageWithItsCause) {
    config.edit<Slas>() = {{.name = "gold", .window = 10, .latencies = {{"p99", 0.99, 10'000'000}}}};
    for (const double network_ms : {1, 30, 1, 30, 1, 1, 1, 1}) {
        serve(10, {{.network_ms = network_ms}, {.user = "globex"}});
    }
    ASSERT_THAT(findings(), SizeIs(1));
    const auto page = findings()[0];
    EXPECT_EQ(page.subject, "gold: acme");
    EXPECT_EQ(page.only("cause"), "network");
    EXPECT_EQ(page.started_at, kStart + 10);
    EXPECT_EQ(page.ended_at, kStart + 40);
}

}  // namespace
}  // namespace inquest
