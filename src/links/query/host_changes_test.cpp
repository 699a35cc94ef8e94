#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/agents.h"
#include "core/passed_twice.h"
#include "core/retirement.h"
#include "links/query/links.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

using Bytes = std::map<std::string, std::int64_t>;

// A user in ny floods an address in chi. Each second it sends 400 packets, and 100 of them arrive.
class HostsChange : public testing::Test {
protected:
    static constexpr Seconds kStart = 1'800'000'000;
    static constexpr Seconds kHalf = kStart + 40;
    static constexpr Seconds kEnd = kStart + 80;
    static constexpr TimeRange kAll{kStart, kEnd};
    static constexpr std::int64_t kPacket = 1000;
    static constexpr std::int64_t kArriving = 100 * kPacket;
    static constexpr std::string_view kSender = "10.5.2.1";
    static constexpr std::string_view kSink = "10.5.1.1";

    HostsChange() {
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.links = {{.name = "ny:chi", .capacity_bits_per_second = 8.0 * kArriving, .carries = {{"ny", "chi"}}}};
    }

    struct Agent {
        std::string host;
        std::vector<std::string_view> addresses;
        std::string_view user;  // Of its end of the flood, if it has one.
        Seconds ahead = 0;
    };

    static Agent sender(std::string_view user, Seconds ahead = 0) { return {"ny-1", {kSender}, user, ahead}; }
    static Agent sink(std::string host) { return {std::move(host), {kSink}, "www"}; }

    void run(const Agent& agent, TimeRange range) {
        const bool sends = agent.addresses.front().starts_with("10.5.2.");
        for (Seconds time = range.since; time < range.until; ++time) {
            Frame frame{.start = time + agent.ahead};
            if (!agent.user.empty() && sends) {
                frame.rows(traffic::dataset())
                    .add({agent.user, "7", "tool", "", "", "chi", "ny", kSender, kSink, "udp", "9", "yes", ""},
                         {4 * kArriving, 0, 400});
            } else if (!agent.user.empty()) {
                frame.rows(traffic::dataset())
                    .add({agent.user, "7", "tool", "", "", "ny", "chi", kSink, kSender, "udp", "9", "no", ""},
                         {0, kArriving, 0, 100});
            }
            for (const auto address : agent.addresses) {
                frame.rows(addresses::dataset()).add({address, sends ? "ny" : "chi"}, {1});
            }
            frame.cover({"traffic", {frame.start, frame.start + 1}});
            if ((time - range.since) % 10 == 2) {
                clocks::note(frame, {agent.ahead * kNsPerSecond, 1000});
            }
            history.add(agent.host, std::move(frame));
        }
    }

    void note_passed_twice(TimeRange range) {
        history.add("ny-1", {.start = range.since, .coverage = {{"traffic", range, std::string(kPassedTwice)}}});
    }

    Table ask(const std::string& command, TimeRange range, Parameters parameters = {}, Seconds now = kEnd) {
        parameters.insert(parameters.end(),
                          {{"since", std::to_string(range.since)}, {"until", std::to_string(range.until)}});
        if (command == "who") {
            parameters.emplace_back("link", "ny:chi");
        }
        return answer({links_query(), {.name = "who", .options = {{"link"}}, .answer = who_on_link}},
                      parse_query(command, parameters, now), history, config);
    }

    static Bytes by_user(const Table& table) {
        Bytes bytes;
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            bytes[std::get<std::string>(table.at(row, "user"))] += std::get<std::int64_t>(table.at(row, "bytes"));
        }
        std::erase_if(bytes, [](const auto& each) { return each.second == 0; });
        return bytes;
    }

    // As one sum and as a series.
    void expect_without_gaps(TimeRange range, const Bytes& expected, Seconds now = kEnd) {
        for (const auto& table : {ask("who", range, {}, now), ask("who", range, {{"every", "20s"}}, now)}) {
            EXPECT_EQ(by_user(table), expected);
            EXPECT_THAT(table.gaps, IsEmpty());
        }
    }

    static auto gap_of(const std::string& host, TimeRange range) {
        return testing::AllOf(Field(&Gap::host, host), Field(&Gap::range, range));
    }

    Config config;
    Network& network = config.edit<Network>();
    MemoryHistory history;
};

struct RenamedAgo : HostsChange, testing::WithParamInterface<Seconds> {};

TEST_P(RenamedAgo, AReceiverKeepsItsCountAndItsOldNameIsNoGap) {
    run(sink("old"), {kStart - GetParam() - 10, kStart - GetParam()});
    run(sink("new"), kAll);
    run(sender("alice"), kAll);
    expect_without_gaps(kAll, {{"alice", 80 * kArriving}});
    EXPECT_EQ(ask("links", kAll).at(0, "agents"), Cell(2));
}

INSTANTIATE_TEST_SUITE_P(, RenamedAgo, testing::Values(0, kHour, 30 * kDay));

TEST_F(HostsChange, ARenamingInsideTheRangeLeavesOnlyTheRestartAsAGap) {
    run(sink("old"), {kStart, kHalf});
    run(sink("new"), {kHalf + 3, kEnd});
    run(sender("alice"), {kStart, kHalf});
    run(sender(""), {kHalf, kHalf + 3});
    run(sender("bob"), {kHalf + 3, kEnd});
    const auto table = ask("who", kAll);
    EXPECT_EQ(by_user(table), (Bytes{{"alice", 40 * kArriving}, {"bob", 37 * kArriving}}));
    EXPECT_THAT(table.gaps, ElementsAre(gap_of("old", {kHalf, kHalf + 3})));
    EXPECT_EQ(ask("links", kAll).at(0, "agents"), Cell(2));
    expect_without_gaps({kStart, kHalf}, {{"alice", 40 * kArriving}});
}

TEST_F(HostsChange, AnAddressMovesBetweenTwoRunningHostsAtItsVerySecond) {
    const TimeRange all{kStart, kStart + 400};
    const Seconds moved = kStart + 137;
    run({"a", {"10.5.1.8", kSink}, "www"}, {all.since, moved});
    run({"a", {"10.5.1.8"}}, {moved, all.until});
    run({"b", {"10.5.1.9"}}, {all.since, moved});
    run({"b", {"10.5.1.9", kSink}, "www"}, {moved, all.until});
    run(sender("alice"), all);
    expect_without_gaps(all, {{"alice", 400 * kArriving}}, all.until);
}

TEST_F(HostsChange, AnAddressThatGoesToAHostWithoutAnAgentIsAStrangersFromThenOn) {
    run({"a", {kSink}, "www"}, {kStart, kHalf});
    run({"a", {"10.5.1.8"}}, {kHalf, kEnd});
    run(sender("alice"), kAll);
    expect_without_gaps(kAll, {{"alice", 40 * kArriving + 40 * 4 * kArriving}});
}

TEST_F(HostsChange, AHostThatDiedIsStillAGapWhenAnotherTakesOneOfItsAddresses) {
    run({"a", {"10.5.1.8", kSink}, "www"}, {kStart, kHalf});
    run({"b", {"10.5.1.9"}}, {kStart, kHalf});
    run({"b", {"10.5.1.9", kSink}, "www"}, {kHalf, kEnd});
    run(sender("alice"), kAll);
    const auto table = ask("who", kAll);
    EXPECT_EQ(by_user(table), (Bytes{{"alice", 80 * kArriving}}));
    EXPECT_THAT(table.gaps, ElementsAre(gap_of("a", {kHalf, kEnd})));
}

TEST_F(HostsChange, AnAgentThatDiedLongAgoIsAGapOnlyWhileItsHostSendsAndUntilItIsRetired) {
    run(sender(""), {kStart - 30 * kDay, kStart - 30 * kDay + 10});
    run({"chi-1", {kSink}}, {kStart, kHalf});
    run(sink("chi-1"), {kHalf, kEnd});
    EXPECT_THAT(ask("who", {kStart, kHalf}).gaps, IsEmpty());
    EXPECT_THAT(ask("who", {kHalf, kEnd}).gaps, ElementsAre(gap_of("ny-1", {kHalf, kEnd})));
    EXPECT_EQ(by_user(ask("who", {kHalf, kEnd})), (Bytes{{"(unwatched)", 40 * kArriving}}));
    history.put(std::array{retirement_of(history, "ny-1", kEnd)});
    EXPECT_THAT(ask("who", {kHalf, kEnd}).gaps, IsEmpty());
}

struct ClockOffBy : HostsChange, testing::WithParamInterface<Seconds> {};

TEST_P(ClockOffBy, EachSecondIsMovedByTheSkewThatItHad) {
    run(sink("chi-1"), kAll);
    run(sender("alice", GetParam()), {kStart, kHalf});
    run(sender("bob"), {kHalf, kEnd});
    expect_without_gaps({kStart, kHalf}, {{"alice", 40 * kArriving}});
    expect_without_gaps({kHalf, kEnd}, {{"bob", 40 * kArriving}});
    expect_without_gaps({kHalf - 7, kHalf + 9}, {{"alice", 7 * kArriving}, {"bob", 9 * kArriving}});
    EXPECT_THAT(ask("who", kAll).notes, Contains(HasSubstr("the clock of ny-1 is")));
}

INSTANTIATE_TEST_SUITE_P(, ClockOffBy,
                         testing::Values(-7, -10 * kMinute, 10 * kMinute, 5 * kHour, -3 * kDay, 400 * kDay));

TEST_F(HostsChange, AClockThatGoesWrongInsideTheRangeMovesOnlyWhatFollows) {
    run(sink("chi-1"), kAll);
    run(sender("alice"), {kStart, kHalf});
    run(sender("bob", 25), {kHalf, kEnd});
    expect_without_gaps({kStart + 10, kEnd - 5}, {{"alice", 30 * kArriving}, {"bob", 35 * kArriving}});
}

TEST_F(HostsChange, TimeThatIsYetToPassTwiceIsNoGap) {
    run(sink("chi-1"), kAll);
    run(sender("alice", kHour), {kStart, kHalf});
    note_passed_twice({kStart + kHour, kHalf + kHour});
    run(sender("bob"), {kHalf, kEnd});
    expect_without_gaps(kAll, {{"alice", 40 * kArriving}, {"bob", 40 * kArriving}});
}

TEST_F(HostsChange, TheReceiverTellsApartTheTwoPeriodsOfTimeThatPassedTwice) {
    run(sink("chi-1"), {kStart, kHalf});
    run({"chi-1", {kSink}}, {kHalf, kEnd});
    run(sender("alice", 15), {kStart, kHalf});
    note_passed_twice({kHalf, kHalf + 15});
    run(sender(""), {kHalf, kEnd});
    const auto table = ask("who", {kStart, kHalf});
    EXPECT_EQ(by_user(table), (Bytes{{"alice", 40 * kArriving}}));
    EXPECT_THAT(table.gaps, ElementsAre(Gap{"ny-1", "traffic", {kHalf - 15, kHalf}, std::string(kPassedTwice)}));
    EXPECT_THAT(by_user(ask("who", {kHalf, kEnd})), IsEmpty());
}

TEST_F(HostsChange, NobodyGetsBytesOfTimeThatPassedTwiceIfTwoUsersCouldHaveSentThem) {
    run(sink("chi-1"), kAll);
    run(sender("alice", 15), {kStart, kHalf});
    note_passed_twice({kHalf, kHalf + 15});
    run(sender("bob"), {kHalf, kEnd});
    const auto bytes = by_user(ask("who", {kHalf, kEnd}));
    EXPECT_EQ(bytes, (Bytes{{"(unwatched)", 15 * kArriving}, {"bob", 25 * kArriving}}));
}

}  // namespace
}  // namespace inquest
