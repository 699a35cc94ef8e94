#include "traffic/who.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"
#include "core/health_data.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

struct Who : testing::Test {
    static constexpr Seconds kStart = 1'798'189'200;
    using Sent = std::vector<std::pair<Cell, Cell>>;

    void send(const std::string& user, std::uint64_t bytes, Seconds at = 0, const std::string& host = "a") {
        Frame frame{.start = kStart + at, .coverage = {{"traffic", {kStart, kStart + kMinute}}}};
        frame.rows(traffic::dataset())
            .add({user, "7", "curl", "", "", "ny", "chi", "", "", "tcp", "80", "", ""}, {bytes});
        history.add(host, frame);
    }

    Table ask(Parameters parameters) {
        parameters.insert(parameters.begin(),
                          {{"since", std::to_string(kStart)}, {"until", std::to_string(kStart + 60)}});
        return answer({who_query(nullptr)}, parse_query("who", parameters, kStart + kHour), history, {});
    }

    Sent by_user(Parameters parameters = {}) {
        parameters.emplace_back("by", "user");
        const auto table = ask(parameters);
        Sent sent;
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            sent.emplace_back(table.at(row, "user"), table.at(row, "sent_bytes"));
        }
        return sent;
    }

    MemoryHistory history;
};

TEST_F(Who, NamesTheHeaviestAndSumsTheRestWithWhatTheStoreGaveUp) {
    for (const auto& [user, bytes] : {std::pair{"(other)", 900}, {"cy", 20}, {"al", 30}, {"bo", 20}, {"di", 1}}) {
        send(user, bytes);
    }
    EXPECT_EQ(by_user({{"limit", "2"}}), (Sent{{"al", 30}, {"bo", 20}, {"(other)", 921}}));
    EXPECT_EQ(by_user({{"limit", "0"}}), (Sent{{"al", 30}, {"bo", 20}, {"cy", 20}, {"di", 1}, {"(other)", 900}}));
}

TEST_F(Who, HasNoOtherRowWhenAllFit) {
    send("al", 2);
    send("bo", 1);
    EXPECT_EQ(by_user({{"limit", "2"}}), (Sent{{"al", 2}, {"bo", 1}}));
}

TEST_F(Who, NamesTheSameUsersInEveryStepOfASeries) {
    send("al", 1, 0);
    send("bo", 5, 0);
    send("al", 9, 30);
    EXPECT_EQ(by_user({{"limit", "1"}, {"every", "30s"}}), (Sent{{"al", 1}, {"(other)", 5}, {"al", 9}}));
}

RC_GTEST_FIXTURE_PROP(Who, RowsAddUpUnderEveryLimit, (const std::vector<std::uint16_t>& amounts, bool series)) {
    std::int64_t left = 0;
    for (const auto amount : amounts) {
        send(std::to_string(amount % 9), amount, amount % 60);
        left += amount;
    }
    Parameters parameters{{"limit", std::to_string(*rc::gen::inRange(0, 12))}};
    parameters.resize(series ? 2 : 1, {"every", "7s"});
    for (const auto& [user, bytes] : by_user(parameters)) {
        left -= std::get<std::int64_t>(bytes);
    }
    RC_ASSERT(left == 0);
}

TEST_F(Who, FiltersByValueGlobNegationAndTheUnknown) {
    send("al", 2);
    send("bo", 1, 0, "b");
    EXPECT_EQ(by_user({{"where", "host=b"}}), (Sent{{"bo", 1}}));
    EXPECT_EQ(by_user({{"where", "user!=b*"}, {"where", "job="}, {"where", "port=8?"}}), (Sent{{"al", 2}}));
    EXPECT_EQ(by_user({{"where", "port=8"}}), Sent{});
    EXPECT_THROW(by_user({{"where", "usr=al"}}), Error);
}

TEST_F(Who, GivesIdsAsNumbersAndOneSumForNoField) {
    send("al", 2);
    send("bo", 1);
    const auto table = ask({{"by", "uid,job"}});
    EXPECT_EQ(table.at(0, "uid"), Cell(7));
    EXPECT_EQ(table.at(0, "job"), Cell());
    EXPECT_EQ(ask({{"by", "none"}}).rows.at(0).at(0), Cell(3));
}

TEST_F(Who, UsesALateNameOnlyOnTheHostThatFoundIt) {
    send("7", 5);
    send("al", 10);
    send("7", 1, 0, "b");
    Frame later{.start = kStart + 90};
    later.rows(aliases::dataset()).add({"user", "7", "al"}, {1});
    history.add("a", later);
    EXPECT_EQ(by_user(), (Sent{{"al", 15}, {"7", 1}}));
    EXPECT_EQ(by_user({{"where", "user=al"}}), (Sent{{"al", 15}}));
}

TEST_F(Who, ListsGapsAndLossesOfTheHostsThatWereAskedFor) {
    send("al", 1);
    Frame troubled{.start = kStart, .coverage = {{"traffic", {kStart, kStart + 10}}}};
    troubled.count_loss("traffic", "packets lost detail", 4);
    history.add("b", troubled);

    EXPECT_EQ(ask({}).gaps.at(0).range, (TimeRange{kStart + 10, kStart + 60}));
    EXPECT_THAT(ask({}).notes, testing::ElementsAre("4 packets lost detail"));
    EXPECT_THAT(ask({{"where", "host=a"}}).gaps, testing::IsEmpty());
    EXPECT_THAT(ask({{"where", "host=a"}}).notes, testing::IsEmpty());
}

TEST_F(Who, SaysWhenItWidenedTheRange) {
    history.add("a", {.start = kStart, .span = 60, .coverage = {{"traffic", {kStart, kStart + 60}}}});
    const auto table = ask({{"since", std::to_string(kStart + 30)}});
    EXPECT_EQ(table.range, (TimeRange{kStart, kStart + 60}));
    EXPECT_THAT(table.notes, testing::ElementsAre(testing::StartsWith("the range was widened")));
}

}  // namespace
}  // namespace inquest
