#include "tui/dashboard.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::Not;

class DashboardOfUsers : public testing::Test {
protected:
    DashboardOfUsers() : dashboard_("chi-1", {}, {view()}) {}

    void update() { dashboard_.update({.now = 1}); }

    void type(std::u32string_view keys) {
        for (const char32_t key : keys) {
            dashboard_.press(key == '\n' ? kKeyEnter : key == '\b' ? kKeyBack : key);
        }
    }

    std::string shown(std::optional<ScreenLine::Look> look = {}, std::size_t height = 24) {
        std::string text;
        for (const auto& line : dashboard_.screen(100, height)) {
            text += !look || line.look == look ? line.text + "\n" : "";
        }
        return text;
    }

    LiveView view() {
        return {.name = "traffic",
                .groupings = {{"user"}},
                .drill_steps = {{"user"}, {"program"}},
                .load = [this](const Answers&, const Query& query, const LiveClock&) {
                    if (query.by.front() == "colour") {
                        throw bad_input("there is no field 'colour'");
                    }
                    asked_ = query;
                    Table table{.columns = {{query.by.front()}, {"sending", Column::Kind::bits_per_second}}};
                    for (const auto& [user, rate] : rates_) {
                        table.rows.push_back({user, rate});
                    }
                    return table;
                }};
    }

    std::map<std::string, double> rates_{{"alice", 30}, {"bob", 20}, {"zoë", 10}};
    Query asked_;
    Dashboard dashboard_;
};

TEST_F(DashboardOfUsers, KeepsTheChosenRowChosenWhenItMoves) {
    update();
    type(U"j");
    rates_["bob"] = 1;
    update();
    EXPECT_THAT(shown(ScreenLine::Look::selected), HasSubstr("bob"));

    type(U"\n");
    EXPECT_EQ(asked_.by, std::vector<std::string>{"program"});
    ASSERT_EQ(asked_.where.size(), 1);
    EXPECT_EQ(asked_.where[0].text(), "user=bob");
}

TEST_F(DashboardOfUsers, TakesBackAGroupingThatCannotBeAnsweredAndSaysWhy) {
    update();
    type(U"bcolour\n");
    EXPECT_THAT(shown(), HasSubstr("there is no field 'colour'"));

    update();
    EXPECT_THAT(shown(), HasSubstr("by user"));
    EXPECT_THAT(shown(), Not(HasSubstr("colour")));
}

TEST_F(DashboardOfUsers, ErasesWholeLettersInAFilter) {
    update();
    type(U"/ëé\b\n");
    EXPECT_THAT(shown(), HasSubstr("zoë"));
    EXPECT_THAT(shown(), Not(HasSubstr("alice")));
}

TEST_F(DashboardOfUsers, ScrollsToTheChosenRowInASmallWindow) {
    for (int i = 0; i < 100; ++i) {
        rates_["user" + std::to_string(i)] = 100 + i;
    }
    update();
    type(std::u32string(200, 'j'));
    for (const std::size_t height : {0, 1, 6, 24}) {
        EXPECT_THAT(shown(ScreenLine::Look::selected, height), HasSubstr("zoë"));
    }
}

TEST_F(DashboardOfUsers, AnswersEveryKeyWithNoRows) {
    rates_.clear();
    type(U"jk\n\bgsr");
    update();
    type(U"jk\n\bgsr");
    EXPECT_THAT(shown(), HasSubstr("Nothing here yet."));
}

}  // namespace
}  // namespace inquest
