#include "daemon/api/roster.h"

#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

struct Names : testing::Test, ScratchStore {
    Names() {
        open();
        restart_hub();
    }

    void restart_hub() {
        if (roster) {
            roster->store_reports();
        }
        roster.emplace(*store);
    }

    // Each sender has an address of its own.
    std::string call(const std::string& sender, Seconds time, bool stopping = false) {
        const Instant now{(kStart + time + clock_ahead) * kNsPerSecond, time * kNsPerSecond};
        const AgentReport report{"", now.wall_ns, sender, {.stopping = stopping}, sender, "node"};
        return roster->admit(report, now).value_or("wait");
    }

    std::optional<Roster> roster;
    Seconds clock_ahead = 0;
};

TEST_F(Names, ASecondSenderIsKeptApartOnceTheFirstIsHeardAgainAndBothKeepTheirNames) {
    EXPECT_EQ(call("a", 0), "node");
    EXPECT_EQ(call("b", 0), "wait");
    EXPECT_EQ(call("a", 1), "node");
    EXPECT_EQ(call("b", 1), "node#2");
    restart_hub();
    EXPECT_EQ(call("b", 100), "node#2");
    EXPECT_EQ(call("a", 100), "node");
}

TEST_F(Names, ASenderOfFormat1ThatCountsTheSameSecondIsKeptApartAtOnce) {
    const auto name = [&](const std::string& sender, Seconds second) {
        return roster->admit({.sender = sender, .claimed_host = "node"}, {}, {second, second + 1}).value_or("wait");
    };
    EXPECT_EQ(name("a", kStart), "node");
    EXPECT_EQ(name("b", kStart + 1), "wait");
    EXPECT_EQ(name("c", kStart), "node#2");
}

TEST_F(Names, AHostThatBootsWithAnEmptyDiskKeepsItsName) {
    call("a", 0);
    EXPECT_EQ(call("b", 5), "wait");
    EXPECT_EQ(call("b", 17), "node");
    call("b", 18, true);
    EXPECT_EQ(call("c", 18), "node");
}

TEST_F(Names, OneThatReturnsToFindItsNameTakenIsKeptApart) {
    call("a", 0);
    EXPECT_EQ(call("b", 60), "node");
    EXPECT_EQ(call("a", 61), "wait");
    call("b", 62);
    EXPECT_EQ(call("a", 62), "node#2");
}

TEST_F(Names, TheSecondGetsThePlainNameOnceTheFirstHasBeenGoneForADay) {
    call("a", 0);
    call("b", 0);
    call("a", 1);
    EXPECT_EQ(call("b", kHour), "node");
    EXPECT_EQ(call("a", kHour), "wait");
    call("b", kHour + 1);
    EXPECT_EQ(call("a", kHour + 1), "node#2");
    EXPECT_EQ(call("a", 2 * kHour), "node#2");
    EXPECT_EQ(call("a", 2 * kDay), "node");
}

TEST_F(Names, ReportsAreStoredAgainOnceAHubsClockThatWasAheadIsCorrected) {
    clock_ahead = 1000 * kDay;
    call("a", 0);
    restart_hub();
    clock_ahead = 0;
    call("a", 10);
    restart_hub();
    EXPECT_EQ(AgentReport::all_in(*store).at(0).heard_ns, (kStart + 10) * kNsPerSecond);
}

}  // namespace
}  // namespace inquest
