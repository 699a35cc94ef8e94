#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "core/agents.h"
#include "links/model/datasets.h"
#include "links/query/links.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// Each second ny-1 sends to chi-1: alice 100 packets and, from kTrouble on, half of that while mallory sends 150.
class Incident : public testing::Test {
protected:
    static constexpr Seconds kStart = 1'800'000'000;
    static constexpr Seconds kTrouble = kStart + 60;
    static constexpr Seconds kEnd = kStart + 120;
    static constexpr std::int64_t kPacket = 1000;
    static constexpr std::int64_t kFrame = 1014;

    Incident() {
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.switches = {{.name = "edge"}};
        network.links = {{"ny:chi", 8.0 * 200 * kFrame, {{"ny", "chi"}}, {{"edge", "wan0"}}, 14}};
    }

    struct Recording {
        TimeRange silence;
        Seconds ahead = 0;
        bool without_sites = false;
    };

    void record_agent(const std::string& host, const Recording& how) {
        const bool sends = host == "ny-1";
        const std::string_view here = how.without_sites ? traffic::kNoSite : sends ? "ny" : "chi";
        const std::string_view there = how.without_sites ? traffic::kNoSite : sends ? "chi" : "ny";
        const std::string_view local = sends ? "10.5.2.1" : "10.5.1.1";
        for (Seconds time = kStart; time < kEnd; ++time) {
            Frame frame{.start = time + how.ahead};
            const auto flow = [&](std::string_view user, std::uint64_t packets, std::uint64_t again) {
                const auto out = sends ? packets + again : 0;
                const auto in = sends ? 0 : packets;
                frame.rows(traffic::dataset())
                    .add(
                        {sends ? user : "www", "7", "tool", "", "", there, here, local, sends ? "10.5.1.1" : "10.5.2.1",
                         "tcp", user == "alice" ? "1" : "2", sends ? "yes" : "no", ""},
                        {out * kPacket, in * kPacket, out, in, 0, sends ? again : 0});
            };
            flow("alice", time < kTrouble ? 100 : 50, time < kTrouble ? 0 : 5);
            flow("mallory", time < kTrouble ? 0 : 150, 0);
            frame.rows(addresses::dataset()).add({local, here}, {1});
            frame.cover({"traffic", {frame.start, frame.start + 1}});
            if (how.ahead != 0) {
                clocks::note(frame, {how.ahead * kNsPerSecond, 1000});
            }
            if (!how.silence.contains(time)) {
                history.add(host, std::move(frame));
            }
        }
    }

    void record_switch(const std::string& poller, TimeRange silence = {}, std::uint64_t strangers_packets = 0) {
        for (Seconds time = kStart; time < kEnd; ++time) {
            Frame frame{.start = time};
            const std::uint64_t packets = (time < kTrouble ? 100 : 200) + strangers_packets;
            frame.rows(switches::dataset()).add({"edge", "wan0", "out"}, {packets * kFrame, packets, 0, 0, 1, 500});
            frame.rows(switches::dataset()).add({"edge", "wan0", "in"}, {777, 7, 0, 0, 1});
            frame.cover({switches::source("edge", "wan0"), {time, time + 1}});
            if (!silence.contains(time)) {
                history.add(poller, std::move(frame));
            }
        }
    }

    void record_agents() {
        record_agent("ny-1", {});
        record_agent("chi-1", {});
    }

    Table ask(const std::string& command, Parameters more = {}, Seconds now = kEnd + kHour) {
        Parameters parameters{{"since", std::to_string(kTrouble)}, {"until", std::to_string(kEnd)}};
        if (command != "links") {
            parameters.emplace_back(command == "who" ? "link" : "subject", "ny:chi");
        }
        parameters.insert(parameters.end(), more.begin(), more.end());
        return answer({links_query(), explain_query(), {.name = "who", .options = {{"link"}}, .answer = who_on_link}},
                      parse_query(command, parameters, now), history, config);
    }

    static std::map<std::string, std::int64_t> by_user(const Table& table) {
        std::map<std::string, std::int64_t> bytes;
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            bytes[std::get<std::string>(table.at(row, "user"))] += std::get<std::int64_t>(table.at(row, "bytes"));
        }
        return bytes;
    }

    static Table section_of(const Table& table, std::string_view name) {
        return table.sections.at(std::ranges::find(table.sections, name, &Table::name) - table.sections.begin());
    }

    static std::map<std::string, std::int64_t> trouble_of(Seconds seconds) {
        return {{"alice", 50 * kPacket * seconds}, {"mallory", 150 * kPacket * seconds}};
    }

    Config config;
    Network& network = config.edit<Network>();
    MemoryHistory history;
};

TEST_F(Incident, ClosesTheSumAndCountsTwoPollersOnce) {
    record_agents();
    record_switch("hub-a", {}, 10);
    record_switch("hub-b", {}, 10);
    const auto table = ask("explain");
    EXPECT_EQ(by_user(table), trouble_of(60));
    EXPECT_EQ(table.figure("switch_bytes"), Cell(210 * kFrame * 60));
    EXPECT_EQ(table.figure("attributed_bytes"), Cell(200 * kPacket * 60));
    EXPECT_EQ(table.figure("framing_bytes"), Cell(200 * (kFrame - kPacket) * 60));
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(10 * kFrame * 60));
    EXPECT_THAT(table.notes, ElementsAre(HasSubstr("no agent saw 608 kB")));
    EXPECT_THAT(table.title, HasSubstr("The rows explain 95.2% of that. The largest user is mallory, with 70%."));
    EXPECT_TRUE(table.gaps.empty());
}

TEST_F(Incident, SaysWhoStartedAndWhoWasSqueezed) {
    record_agents();
    const auto changes = section_of(ask("explain"), "changes");
    ASSERT_EQ(changes.rows.size(), 2);
    EXPECT_EQ(changes.at(0, "change"), Cell("started"));
    EXPECT_EQ(changes.at(0, "user"), Cell("mallory"));
    EXPECT_EQ(changes.at(1, "change"), Cell("squeezed"));
    EXPECT_EQ(changes.at(1, "before_bits_per_second"), Cell(800'000.0));
    EXPECT_EQ(changes.at(1, "bits_per_second"), Cell(400'000.0));
}

TEST_F(Incident, DoesNotSayThatAHostStartedBecauseItsAgentDid) {
    record_agent("ny-1", {.silence = {kStart, kTrouble}});
    record_agent("chi-1", {});
    const auto changes = section_of(ask("explain", {{"where", "host=ny-1"}}), "changes");
    EXPECT_TRUE(changes.rows.empty());
    EXPECT_EQ(changes.gaps.at(0).host, "ny-1");
}

TEST_F(Incident, KnowsNoSumWithoutTheSwitch) {
    record_agents();
    const auto table = ask("explain");
    EXPECT_EQ(by_user(table), trouble_of(60));
    EXPECT_EQ(table.figure("switch_bytes"), Cell{});
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell{});
    EXPECT_EQ(table.gaps.at(0).source, "switch:edge/wan0");
}

TEST_F(Incident, LeavesASilentSwitchsSecondsOutOfBothSidesAndShowsThemApart) {
    record_agents();
    record_switch("hub", {kTrouble + 10, kTrouble + 30});
    const auto table = ask("explain");
    EXPECT_EQ(by_user(table), trouble_of(40));
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(0));
    EXPECT_EQ(table.gaps.at(0).range, (TimeRange{kTrouble + 10, kTrouble + 30}));
    EXPECT_EQ(by_user(section_of(table, "uncounted")), trouble_of(20));
    EXPECT_EQ(by_user(ask("who")), trouble_of(60));
}

class StuckCounters : public Incident {
protected:
    void record_counters(TimeRange stuck) {
        record_switch("hub", stuck);
        for (Seconds time = stuck.since; time < stuck.until; ++time) {
            Frame frame{.start = time};
            frame.rows(switches::dataset()).add({"edge", "wan0", "out"}, {0, 0, 0, 0, 1});
            frame.cover({switches::source("edge", "wan0"), {time, time + 1}});
            history.add("hub", std::move(frame));
        }
    }
};

TEST_F(StuckCounters, AreAGapAndNotAnIdleLink) {
    const TimeRange stuck{kTrouble + 10, kTrouble + 40};
    record_agents();
    record_counters(stuck);
    const auto table = ask("explain");
    ASSERT_EQ(table.gaps.size(), 1);
    EXPECT_EQ(table.gaps[0].range, stuck);
    EXPECT_THAT(table.gaps[0].reason, HasSubstr("stood still"));
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(0));
    EXPECT_EQ(ask("links").at(0, "use"), Cell(1.0));
}

TEST_F(StuckCounters, ThatCatchUpLeaveNothingUnexplained) {
    const TimeRange stuck{kTrouble + 10, kTrouble + 40};
    record_agents();
    record_counters(stuck);
    Frame late{.start = stuck.until};
    late.rows(switches::dataset()).add({"edge", "wan0", "out"}, {kFrame * 200 * 30, 6000});
    history.add("hub", std::move(late));
    const auto table = ask("explain");
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(0));
    EXPECT_THAT(table.title, HasSubstr("The largest user is mallory"));
}

TEST_F(StuckCounters, ThatNeverMoveStayADisagreement) {
    record_agents();
    record_counters({kStart, kEnd});
    const auto table = ask("explain");
    EXPECT_THAT(table.gaps.at(0).reason, HasSubstr("stood still"));
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(-200 * kFrame * 60));
}

TEST_F(StuckCounters, AreBelievedWhileNoAgentSeesTraffic) {
    record_counters({kTrouble + 10, kTrouble + 40});
    const auto table = ask("explain");
    EXPECT_THAT(table.gaps, testing::Not(Contains(testing::Field(&Gap::source, "switch:edge/wan0"))));
    EXPECT_EQ(ask("links").at(0, "use"), Cell(0.5));
}

TEST_F(Incident, WaitsForTheSwitchsLatestCountsWithoutCallingThemAGap) {
    record_agents();
    record_switch("hub", {kEnd - 6, kEnd});
    const auto table = ask("explain", {}, kEnd);
    EXPECT_EQ(table.figure("until"), Cell(kEnd - 6));
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(0));
    EXPECT_TRUE(table.gaps.empty());
    EXPECT_EQ(ask("explain").gaps.size(), 1);
}

TEST_F(Incident, UsesTheSendersCountWhileTheReceiverIsSilent) {
    record_agent("ny-1", {});
    record_agent("chi-1", {.silence = {kEnd - 20, kEnd}});
    record_switch("hub");
    const auto table = ask("explain", {{"by", "user"}});
    EXPECT_EQ(by_user(table), trouble_of(60));
    EXPECT_EQ(table.at(0, "estimated_bytes"), Cell(150 * kPacket * 20));
    EXPECT_EQ(table.gaps, (std::vector<Gap>{{"chi-1", "traffic", {kEnd - 20, kEnd}, table.gaps.at(0).reason}}));
    const auto links = ask("links");
    EXPECT_EQ(links.at(0, "agents_reporting"), Cell(1));
    EXPECT_EQ(links.at(0, "agents"), Cell(2));
    EXPECT_EQ(links.at(0, "use"), Cell(1.0));
}

TEST_F(Incident, IgnoresASilentHostOfAnotherSite) {
    network.sites.add("oslo", Prefix::parse("10.5.3.0/24"));
    record_agents();
    Frame frame{.start = kStart - kDay, .coverage = {{"traffic", {kStart - kDay, kStart - kDay + 1}}}};
    frame.rows(addresses::dataset()).add({"10.5.3.1", "oslo"}, {1});
    history.add("oslo-1", frame);
    EXPECT_TRUE(ask("who").gaps.empty());
}

TEST_F(Incident, MovesTheHistoryOfHostsWithWrongClocksAndSaysSo) {
    record_agent("ny-1", {.ahead = -7});
    record_agent("chi-1", {.ahead = 23});
    record_switch("hub");
    for (const auto& table : {ask("explain"), ask("explain", {{"every", "10s"}})}) {
        EXPECT_EQ(by_user(table), trouble_of(60));
        EXPECT_EQ(table.figure("unexplained_bytes"), Cell(0));
        EXPECT_THAT(table.notes, Contains(HasSubstr("the clock of chi-1 is 23.0 s ahead")));
        EXPECT_TRUE(table.gaps.empty());
    }
}

TEST_F(Incident, AppliesSitesThatWereConfiguredLater) {
    record_agent("ny-1", {.without_sites = true});
    record_agent("chi-1", {});
    EXPECT_EQ(by_user(ask("who")), trouble_of(60));
}

TEST_F(Incident, GivesTheSumOfEachStepAndNoneWhereTheSwitchWasSilent) {
    record_agents();
    record_switch("hub", {kTrouble + 15, kTrouble + 40});
    const auto steps = section_of(ask("explain", {{"every", "20s"}}), "steps");
    ASSERT_EQ(steps.rows.size(), 3);
    EXPECT_EQ(steps.at(0, "seconds"), Cell(15));
    EXPECT_EQ(steps.at(0, "unexplained_bytes"), Cell(0));
    EXPECT_EQ(steps.at(1, "switch_bytes"), Cell{});
    EXPECT_EQ(steps.at(1, "attributed_bytes"), Cell(200 * kPacket * 20));
    EXPECT_EQ(steps.at(2, "switch_bytes"), Cell(200 * kFrame * 20));
}

TEST_F(Incident, IsNoLessCertainOfASumForCuttingItIntoSteps) {
    record_agents();
    record_switch("hub", {kTrouble + 15, kTrouble + 40});
    const auto whole = ask("explain").figure("uncertainty_bytes");
    EXPECT_GT(number_of(whole), 0);
    EXPECT_EQ(ask("explain", {{"every", "1s"}}).figure("uncertainty_bytes"), whole);
}

TEST_F(Incident, NamesASilentServiceOnlyWhereItMovesBytes) {
    network.services = {{.name = "copy", .match = {{{"user", {"alice"}}}}, .metrics = ServiceMetricsConfig{}}};
    record_agents();
    for (const auto* host : {"ny-1", "chi-1"}) {
        history.add(host, {.start = kEnd - 1, .coverage = {{"service:copy", {kStart, kEnd}, "refused"}}});
    }
    EXPECT_EQ(ask("who").gaps, (std::vector<Gap>{{"ny-1", "service:copy", {kTrouble, kEnd}, "refused"}}));
}

TEST_F(Incident, MissesNoCountersAtAnEndWhoseBytesTheOtherEndHasSplit) {
    network.services = {{.name = "copy", .match = {{{"uid", {"7"}}}}, .metrics = ServiceMetricsConfig{}}};
    record_agents();
    history.add("chi-1", {.start = kEnd - 1, .coverage = {{"service:copy", {kStart, kEnd}, "refused"}}});
    history.add("ny-1", {.start = kEnd - 1, .coverage = {{"service:copy", {kStart, kEnd}}}});
    EXPECT_EQ(ask("who").gaps, (std::vector<Gap>{{"chi-1", "service:copy", {kTrouble, kEnd}, "refused"}}));

    Frame counted{.start = kTrouble};
    counted.rows(services::dataset()).add({"copy", "carol", ""}, {200 * kPacket * 60});
    history.add("ny-1", counted);
    const auto table = ask("who");
    EXPECT_EQ(by_user(table), (std::map<std::string, std::int64_t>{{"carol", 200 * kPacket * 60}}));
    EXPECT_TRUE(table.gaps.empty());
    EXPECT_TRUE(table.notes.empty());
}

TEST_F(Incident, SaysSoIfAServiceAnswersButCountsNothing) {
    network.services = {{.name = "copy", .match = {{{"user", {"alice"}}}}, .log = ServiceLogConfig{}}};
    record_agents();
    history.add("ny-1", {.start = kEnd - 1, .coverage = {{"service:copy", {kStart, kEnd}}}});
    EXPECT_THAT(ask("who").notes, ElementsAre(HasSubstr("copy names no end user for 3.00 MB on ny-1: it may log")));
    EXPECT_THAT(ask("who", {{"since", std::to_string(kEnd - 2)}}, kEnd).notes, ElementsAre(HasSubstr("yet to arrive")));

    Frame counted{.start = kTrouble};
    counted.rows(services::dataset()).add({"copy", "carol", "chi."}, {kPacket});
    history.add("ny-1", counted);
    EXPECT_THAT(ask("who").notes, Contains(HasSubstr("'chi.', which [sites] does not have: did you mean 'chi'")));
}

TEST_F(Incident, GivesOneSumByNone) {
    record_agents();
    record_switch("hub");
    for (const char* command : {"who", "explain"}) {
        const auto table = ask(command, {{"by", "none"}});
        ASSERT_EQ(table.rows.size(), 1);
        EXPECT_EQ(table.at(0, "bytes"), Cell(60 * 200 * kPacket));
    }
}

TEST_F(Incident, FiltersByTheProgramAndTheServiceAtTheOtherEnd) {
    network.services = {{.name = "web", .match = {{{"user", {"www"}}}}}};
    record_agents();
    EXPECT_EQ(by_user(ask("who", {{"where", "peer_service=web"}, {"where", "peer_program=tool"}})), trouble_of(60));
    EXPECT_THROW(ask("who", {{"where", "peer_service=wbe"}}), Error);
}

TEST_F(Incident, RefusesAnUnknownLinkOrField) {
    EXPECT_THROW(ask("explain", {{"subject", "ny:chy"}}), Error);
    EXPECT_THROW(ask("who", {{"by", "cgroup"}}), Error);
    EXPECT_THROW(ask("links", {{"where", "user=alice"}}), Error);
}

TEST_F(Incident, DoesNotSayThatLittleChangedOnAHostThatWasNotWatchedBefore) {
    record_agent("ny-1", {.silence = {kStart, kTrouble}});
    record_agent("chi-1", {});
    const auto changes = section_of(ask("explain", {{"where", "user=mallory"}}), "changes");
    EXPECT_EQ(changes.title, "What changed from the previous 1m is unknown.");
    EXPECT_THAT(changes.notes, ElementsAre(HasSubstr("for most of both periods: ny-1")));
}

TEST_F(Incident, NamesNobodyAndExplainsNothingIfAnotherLinkJoinsTheSameSites) {
    record_agents();
    record_switch("hub");
    network.links.push_back({.name = "backup", .carries = {{"ny", "chi"}}});
    const auto table = ask("explain");
    EXPECT_THAT(table.title, HasSubstr("No largest user can be named: the same sites are also joined by backup"));
    EXPECT_THAT(table.title, HasSubstr("`members`"));
    EXPECT_EQ(table.figure("explained"), Cell{});
    EXPECT_EQ(std::ranges::count(table.sections, "changes", &Table::name), 0);
    const auto links = ask("links");
    EXPECT_EQ(links.at(0, "largest_user"), Cell{});
    EXPECT_EQ(links.at(1, "bits_per_second"), Cell{});
}

TEST_F(Incident, CallsRowsThatExceedTheSwitchADisagreement) {
    record_agents();
    record_switch("hub");
    network.links.front().members.front().outbound = false;
    const auto table = ask("explain");
    EXPECT_THAT(table.title,
                HasSubstr("No largest user can be named: agents saw 12.1 MB more than the switch counted. Check"));
    EXPECT_NEAR(std::get<double>(table.figure("explained")), 777. / (200 * kFrame), 1e-9);
}

TEST_F(Incident, NamesTheLargestUserOnlyIfTheUnexplainedCouldNotBeTheSeconds) {
    record_agents();
    record_switch("hub", {}, 101);
    EXPECT_THAT(
        ask("explain").title,
        HasSubstr("No largest user can be named, because too much is unknown: no agent saw 34% of the traffic."));
    EXPECT_EQ(ask("links").at(0, "largest_user"), Cell{});
}

TEST_F(Incident, DoesNotNameTheVictimOfAFloodThatSilencedTheSwitch) {
    record_agents();
    record_switch("hub", {kTrouble, kEnd});
    const Parameters with_the_calm{{"since", std::to_string(kStart)}};
    EXPECT_THAT(ask("explain", {{"since", std::to_string(kTrouble - 20)}}).title,
                HasSubstr("No largest user can be named, because too much is unknown: the switch counted only a part"));
    EXPECT_EQ(ask("links", with_the_calm).at(0, "largest_user"), Cell{});
}

TEST_F(Incident, NamesWhoLeadsInTheSecondsThatTheSwitchMissedToo) {
    record_agents();
    record_switch("hub", {kTrouble + 10, kEnd - 10});
    EXPECT_EQ(ask("explain").figure("largest_user"), Cell("mallory"));
}

TEST_F(Incident, CountsOnceBehindANatGatewayThatAlsoServesHostsWithoutAgents) {
    record_agent("ny-1", {});
    for (Seconds time = kStart; time < kEnd; ++time) {
        Frame frame{.start = time, .coverage = {{"traffic", {time, time + 1}}}};
        const std::uint64_t packets = (time < kTrouble ? 100 : 205) + 20;
        frame.rows(traffic::dataset())
            .add({kUnattributed, "", kUnattributed, "", "", "chi", "ny", "10.5.2.254", "10.5.1.1", "tcp", "", "", ""},
                 {packets * kPacket, 0, packets});
        frame.rows(addresses::dataset()).add({"10.5.2.254", "ny"}, {1});
        history.add("ny-gateway", std::move(frame));
    }
    EXPECT_THAT(ask("explain").notes, Contains(HasSubstr("12.3 MB may count twice")));

    record_switch("hub", {}, 20);
    const auto table = ask("explain");
    EXPECT_EQ(by_user(table).at("(unattributed)"), 20 * kPacket * 60);
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(0));
    EXPECT_EQ(table.figure("largest_user"), Cell("mallory"));
    EXPECT_THAT(table.notes, ElementsAre(HasSubstr("the loss is unknown for 1.20 MB")));
    EXPECT_EQ(by_user(ask("who")), by_user(table));
    EXPECT_THAT(section_of(ask("explain", {{"where", "host=ny-gateway"}}), "changes").rows, testing::IsEmpty());
}

TEST_F(Incident, CallsNoMemberFullBecauseTheWholeLinkIs) {
    record_agents();
    record_switch("hub");
    for (Seconds time = kTrouble; time < kEnd; ++time) {
        Frame frame{.start = time, .coverage = {{switches::source("edge", "wan1"), {time, time + 1}}}};
        frame.rows(switches::dataset()).add({"edge", "wan1", "out"}, {0, 0, 0, 0, 1});
        history.add("hub", std::move(frame));
    }
    network.links.front().members = {{"edge", "wan0", true, 1e9}, {"edge", "wan1", true, 1e9}};
    EXPECT_THAT(ask("explain").title,
                HasSubstr("100% of its 1.62 Mbit/s. The rows explain 100.0% of that. The largest"));
}

TEST_F(Incident, ChargesASilentSenderAndFindsNoChangeInIt) {
    record_agent("ny-1", {.silence = {kTrouble + 4, kEnd}});
    record_agent("chi-1", {});
    const auto table = ask("explain");
    EXPECT_EQ(by_user(table).at("(unwatched)"), 200 * kPacket * 56);
    EXPECT_FALSE(by_user(table).contains("www"));
    EXPECT_THAT(table.title, HasSubstr("was begun by hosts that no agent watched, the most by ny-1. Check its agent."));
    EXPECT_THAT(section_of(table, "changes").rows, testing::IsEmpty());
}

TEST_F(Incident, ComparesRatesOverTheTimeThatWasWatched) {
    record_agent("ny-1", {.silence = {kStart, kStart + 25}});
    record_agent("chi-1", {});
    const auto changes = section_of(ask("explain", {{"by", "user"}}), "changes");
    ASSERT_EQ(changes.rows.size(), 2);
    EXPECT_EQ(changes.at(1, "user"), Cell(std::string("alice")));
    EXPECT_NEAR(std::get<double>(changes.at(1, "before_bits_per_second")), 8. * 100 * kPacket, 1);
}

TEST_F(Incident, SumsABundleAndShowsItsOneFullMember) {
    record_agents();
    network.switches.push_back({.name = "edge-2"});
    network.links.front().members = {{"edge", "wan1"}, {"edge-2", "wan1"}};
    network.links.front().capacity_bits_per_second = 8.0 * 300 * kFrame;
    for (Seconds time = kTrouble; time < kEnd; ++time) {
        Frame frame{.start = time};
        for (const auto& [name, packets] : {std::pair<const char*, std::uint64_t>{"edge", 50}, {"edge-2", 150}}) {
            if (packets == 50 || time < kEnd - 10) {
                frame.rows(switches::dataset()).add({name, "wan1", "out"}, {packets * kFrame, packets, 0, 0, 1});
                frame.cover({switches::source(name, "wan1"), {time, time + 1}});
            }
        }
        history.add("hub", std::move(frame));
    }
    const auto table = ask("explain");
    EXPECT_EQ(table.figure("switch_bytes"), Cell(200 * kFrame * 50));
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(std::int64_t{0}));
    EXPECT_THAT(table.title, HasSubstr("Its member wan1 of edge-2 is full, at 100%. The largest user is mallory"));
    EXPECT_NEAR(std::get<double>(section_of(table, "members").at(0, "use")), 1. / 3, 1e-9);
    EXPECT_THAT(table.gaps, Contains(testing::Field(&Gap::source, "switch:edge-2/wan1")));
    EXPECT_EQ(ask("links").at(0, "member_use"), Cell(1.0));
}

TEST_F(Incident, ChargesAHopForWhatWasLostAfterIt) {
    network.sites.add("rome", Prefix::parse("10.5.3.0/24"));
    network.links.front().ends = {"ny", "rome"};
    network.links.front().capacity_bits_per_second = 8.0 * 220 * kFrame;
    record_agents();
    record_switch("hub", {}, 5);
    const auto table = ask("explain");
    EXPECT_EQ(by_user(table).at("alice"), 55 * kPacket * 60);
    EXPECT_EQ(table.figure("unexplained_bytes"), Cell(std::int64_t{0}));
}

}  // namespace
}  // namespace inquest
