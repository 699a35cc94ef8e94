#include "core/retirement.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "core/address_data.h"
#include "core/agents.h"
#include "fleet/hosts.h"
#include "store/memory/memory_history.h"

namespace inquest {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::Pair;

struct Retiring : testing::Test {
    static constexpr Seconds kNow = 1'798'189'200;
    static constexpr TimeRange kLately{kNow - 10 * kMinute, kNow};

    // The hub sees it at the first of its addresses.
    void ran(const std::string& host, TimeRange range, const std::vector<std::string>& own, bool stopped = false) {
        history.add(host, {.start = range.since, .coverage = {{"traffic", range}}});
        for (const Seconds time : {range.since, std::max(range.since, kLately.since), range.until - 1}) {
            Frame frame{.start = std::min(time, range.until - 1)};
            for (const auto& address : own) {
                frame.rows(addresses::dataset()).add({address, "ny"}, {1});
            }
            history.add(host, frame);
        }
        history.put(std::array{AgentReport{.host = host,
                                           .heard_ns = range.until * kNsPerSecond,
                                           .address = own.front(),
                                           .status = {.stopping = stopped},
                                           .claimed_host = host.substr(0, host.find('#'))}
                                   .record()});
    }

    void SetUp() override { ran("steady", {kNow - 100 * kDay, kNow}, {"10.0.0.1", "172.17.0.1"}); }

    std::vector<Gap> gaps(TimeRange range = kLately) const { return expected_gaps(history, "traffic", range, kNow); }

    Table hosts(const Parameters& parameters = {}) {
        return answer({hosts_query({"traffic"})}, parse_query("hosts", parameters, kNow), history, {});
    }

    MemoryHistory history;
};

TEST_F(Retiring, ARenamedHostIsNoGapAndIsNeitherListedNorCounted) {
    ran("old", {kNow - kDay, kNow - kHour}, {"10.0.0.2", "172.17.0.1", "fd00::1234"});
    ran("new", {kNow - kHour + 20, kNow}, {"10.0.0.2"});
    EXPECT_THAT(gaps(), IsEmpty());
    EXPECT_THAT(gaps({kNow - kDay, kNow}), ElementsAre(Field(&Gap::range, TimeRange{kNow - kHour, kNow - kHour + 20})));
    EXPECT_EQ(hosts().rows.size(), 2);
    EXPECT_THAT(hosts().gaps, IsEmpty());
    EXPECT_EQ(hosts({{"where", "state=retired"}}).at(0, "host"), Cell("old"));
    EXPECT_THAT(count_agents(history, {"traffic"}, kNow), ElementsAre(Pair("reporting", 2), Pair("silent", 0)));
}

TEST_F(Retiring, OnlyTheLastNameOfADeadHostIsAGap) {
    ran("old", {kNow - kDay, kNow - 2 * kHour}, {"10.0.0.2"});
    ran("new", {kNow - 2 * kHour, kNow - kHour}, {"10.0.0.2"});
    EXPECT_THAT(gaps(), ElementsAre(Field(&Gap::host, "new")));
}

TEST_F(Retiring, AnAddressThatHostsHadAtOnceReplacesNobody) {
    ran("dead", {kNow - kDay, kNow - kHour}, {"172.17.0.1"});
    Frame frame{.start = kNow - kHour - 1};
    frame.rows(addresses::dataset()).add({"172.17.0.1", "ny"}, {1});
    history.add("steady", frame);
    EXPECT_THAT(gaps(), ElementsAre(Field(&Gap::host, "dead")));
}

TEST_F(Retiring, TakesADayAfterAStopAndAWeekAfterASilence) {
    ran("stopped", {kNow - 50 * kDay, kNow - 20 * kDay}, {"10.0.0.2"}, true);
    ran("dead", {kNow - 50 * kDay, kNow - 10 * kDay}, {"10.0.0.3"});
    EXPECT_THAT(gaps(), IsEmpty());
    EXPECT_THAT(gaps({kNow - 30 * kDay, kNow}),
                ElementsAre(Field(&Gap::range, TimeRange{kNow - 20 * kDay, kNow - 19 * kDay}),
                            Field(&Gap::range, TimeRange{kNow - 10 * kDay, kNow - 3 * kDay})));
}

TEST_F(Retiring, AHostThatCameBackWasAGapAllTheWhile) {
    ran("back", {kNow - 50 * kDay, kNow - 20 * kDay}, {"10.0.0.2"});
    ran("back", {kNow - kHour, kNow}, {"10.0.0.2"});
    const TimeRange asked{kNow - 2 * kDay, kNow - kDay};
    EXPECT_THAT(gaps(asked), ElementsAre(Field(&Gap::range, asked)));
}

TEST_F(Retiring, TheSecondAgentOfANameGoesWithItsStop) {
    ran("steady#2", {kNow - kHour, kNow - kMinute}, {"10.0.0.2"}, true);
    ran("steady#3", {kNow - kHour, kNow - kMinute}, {"10.0.0.3"});
    EXPECT_THAT(gaps(), ElementsAre(Field(&Gap::host, "steady#3")));
}

TEST_F(Retiring, ByHandEndsTheGapAtOnceButNotALaterOne) {
    ran("gone", {kNow - kDay, kNow - 3 * kHour}, {"10.0.0.2"});
    history.put(std::array{retirement_of(history, "gone", kNow - 2 * kHour)});
    EXPECT_THAT(gaps({kNow - kDay, kNow}), IsEmpty());
    ran("gone", {kNow - kHour, kNow - kMinute}, {"10.0.0.2"});
    EXPECT_THAT(gaps({kNow - kDay, kNow}), ElementsAre(Field(&Gap::range, TimeRange{kNow - kMinute, kNow})));
}

TEST_F(Retiring, IsRefusedForAHostThatReportsOrIsUnknown) {
    EXPECT_THROW(retirement_of(history, "steady", kNow), Error);
    EXPECT_THROW(retirement_of(history, "stedy", kNow), Error);
}

TEST_F(Retiring, EveryHostStillLeavesTheTimeUnknown) {
    const TimeRange later{kNow + 30 * kDay, kNow + 31 * kDay};
    EXPECT_THAT(expected_gaps(history, "traffic", later, later.until), ElementsAre(Field(&Gap::range, later)));
}

}  // namespace
}  // namespace inquest
