#include "fleet/hosts.h"

#include <gtest/gtest.h>

#include "core/agents.h"
#include "store/memory/memory_history.h"

namespace inquest {
namespace {

struct HostsOfAHub : testing::Test {
    static constexpr Seconds kNow = 1'798'189'200;

    void heard(const std::string& host, Seconds ago, AgentStatus status, std::uint64_t lost = 0) {
        Frame frame{.start = round_down(kNow - ago - 1, status.resolution),
                    .span = status.resolution,
                    .coverage = {{"traffic", {kNow - kHour, kNow - ago}}}};
        frame.count_loss("traffic", "packets lost detail", lost);
        if (status.skew) {
            clocks::note(frame, *status.skew);
        }
        history.add(host, frame);
        history.put(std::array{AgentReport{host, (kNow - ago) * kNsPerSecond, "10.0.0.1", std::move(status)}.record()});
    }

    Table hosts(const Parameters& parameters = {}) {
        return answer({hosts_query({"traffic", "nfs"})}, parse_query("hosts", parameters, kNow), history, {});
    }

    void SetUp() override {
        heard("a-well", 1, {"0.2.0"});
        heard("b-coarse", 55, {"0.2.0", 60});
        heard("c-silent", 55, {"0.1.0"});
        heard("d-stopped", 1, {.version = "0.2.0", .stopping = true});
        heard("e-skewed", 1, {"0.2.0", 1, ClockSkew{-3 * kNsPerSecond, 1'000'000}});
        heard("f-lossy", 1, {"0.2.0"}, 12);
    }

    MemoryHistory history;
};

TEST_F(HostsOfAHub, ListsThoseInTroubleFirstAndSumsTheRest) {
    const auto table = hosts({{"limit", "4"}});
    std::vector<Cell> names;
    names.reserve(table.rows.size());
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
        names.push_back(table.at(row, "host"));
    }
    EXPECT_EQ(names, (std::vector<Cell>{"c-silent", "d-stopped", "e-skewed", "f-lossy", "(other)"}));
    EXPECT_EQ(table.at(0, "gap_seconds"), Cell(55));
    EXPECT_EQ(table.at(0, "skew_ms"), Cell());
    EXPECT_EQ(table.at(2, "skew_ms"), Cell(-3000.0));
    EXPECT_EQ(table.at(3, "losses"), Cell(12));
    EXPECT_EQ(table.figure("reporting"), Cell(4));
}

TEST_F(HostsOfAHub, CanBeNarrowedByVersionOrState) {
    EXPECT_EQ(hosts({{"where", "version!=0.2.*"}}).at(0, "host"), Cell("c-silent"));
    EXPECT_TRUE(hosts({{"where", "state=reporting"}}).gaps.empty());
}

TEST_F(HostsOfAHub, HaveASkewAlsoForARangeBetweenTwoMeasurements) {
    const std::map<std::string, ClockSkew> expected{{"e-skewed", {-3 * kNsPerSecond, 1'000'000}}};
    EXPECT_EQ(clocks::largest_skews(history, {kNow - 9, kNow - 8}), expected);
}

TEST_F(HostsOfAHub, ThatHaveTurnedTrafficOffAreKnownByTheirStorage) {
    history.add(
        "g", {.start = kNow - 1, .coverage = {{"traffic", {kNow - kDay, kNow - kHour}}, {"nfs", {kNow - kDay, kNow}}}});
    const auto table = hosts({{"where", "host=g"}});
    EXPECT_EQ(table.at(0, "state"), Cell("reporting"));
    EXPECT_EQ(table.at(0, "gap_seconds"), Cell(Seconds{0}));
}

TEST_F(HostsOfAHub, AreToldOfASharedNameOnlyWhileBothReport) {
    const auto notes_with_first = [&](AgentStatus first, std::uint64_t revision) {
        const auto heard_ns = kNow * kNsPerSecond;
        history.put(std::array{AgentReport{"n", heard_ns, "10.0.0.1", std::move(first), "x", "n", revision}.record(),
                               AgentReport{"n#2", heard_ns, "10.0.0.2", {}, "y", "n", revision}.record()});
        return hosts({{"where", "host=n*"}}).notes;
    };
    EXPECT_EQ(notes_with_first({}, 1).size(), 1U);
    EXPECT_TRUE(notes_with_first({.stopping = true}, 2).empty());
}

}  // namespace
}  // namespace inquest
