#include <gmock/gmock.h>

#include "base/error.h"
#include "core/health_data.h"
#include "daemon/ticker.h"

namespace inquest {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class ScriptedSource : public ReloadableSource {
public:
    explicit ScriptedSource(std::function<void(Tick&)> script) : script_(std::move(script)) {}
    Change prepare(const Config& /*config*/) override {
        return [] {};
    }
    void collect(Tick& tick) override { script_(tick); }

private:
    std::function<void(Tick&)> script_;
};

struct Ticking : testing::Test {
    static constexpr Seconds kStart = 1'800'000'000;

    Ticking() { set_log_muted(true); }
    ~Ticking() override { set_log_muted(false); }

    static SourceMaker source(const std::string& name, const std::function<void(Tick&)>& script) {
        return {name, "", [=] { return std::make_unique<ScriptedSource>(script); }};
    }

    void start(const std::vector<SourceMaker>& makers = {source("a", [](Tick& tick) { tick.cover("a"); })}) {
        ticker.emplace(makers,
                       TickerClocks{[this] { return wall * kNsPerSecond; }, [this] { return running * kNsPerSecond; }});
    }

    Frame tick_after(Seconds seconds, Seconds clock_step = 0) {
        running += seconds;
        wall += seconds + clock_step;
        return ticker->tick().at(0);
    }

    Seconds wall = kStart;
    Seconds running = 100;
    std::optional<Ticker> ticker;
};

TEST_F(Ticking, VouchesForEachSecondThatHasEnded) {
    start();
    EXPECT_THAT(tick_after(1).coverage, ElementsAre(Coverage{"a", {kStart, kStart + 1}}));
    EXPECT_THAT(tick_after(2).coverage, ElementsAre(Coverage{"a", {kStart + 1, kStart + 3}}));
}

TEST_F(Ticking, DoesNotVouchForTimeInWhichTheProcessWasHeldUp) {
    start();
    EXPECT_THAT(tick_after(30).coverage, ElementsAre(Field(&Coverage::problem, HasSubstr("held up"))));
}

TEST_F(Ticking, LeavesOutTheSecondsThatAStepOfTheClockSkipped) {
    start();
    const auto frame = tick_after(1, kHour);
    EXPECT_EQ(frame.coverage.at(0).range, (TimeRange{kStart + kHour, kStart + kHour + 1}));
    EXPECT_THAT(frame.coverage, Contains(Field(&Coverage::problem, "the clock was set forward by 1h")));
    EXPECT_THAT(tick_after(1, -kMinute).coverage, Contains(Field(&Coverage::problem, "the clock was set back by 1m")));
}

TEST_F(Ticking, MakesAFailedSourceAnewAndGivesItsReasonMeanwhile) {
    bool fails = true;
    start({source("a", [&](Tick& tick) { std::exchange(fails, false) ? throw Error("no map") : tick.cover("a"); })});
    for (int second = 0; second <= 10; ++second) {
        EXPECT_EQ(tick_after(1).coverage.at(0).problem, "no map") << second;
    }
    EXPECT_EQ(tick_after(1).coverage.at(0).problem, "");
}

TEST_F(Ticking, GivesTheReasonUnderEveryNameOfASourceThatCannotBeMade) {
    start({{.name = "switch:edge/*",
            .make = []() -> std::unique_ptr<ReloadableSource> { throw Error("no socket"); },
            .covers = {"switch:edge/up", "switch:edge/down"}}});
    EXPECT_THAT(tick_after(1).coverage, ElementsAre(Coverage{"switch:edge/up", {kStart, kStart + 1}, "no socket"},
                                                    Coverage{"switch:edge/down", {kStart, kStart + 1}, "no socket"}));
}

TEST_F(Ticking, RunsAStepOnceAllSourcesHaveReported) {
    std::size_t rows_seen = 0;
    const Tick::Step look{"looking", [&](Tick& tick) { rows_seen = tick.frame().row_count(); }};
    start({source("first", [&](Tick& tick) { tick.steps.push_back(look); }),
           source("second", [](Tick& tick) { tick.frame().count_loss("second", "things", 1); })});
    tick_after(1);
    EXPECT_EQ(rows_seen, 1U);
}

}  // namespace
}  // namespace inquest
