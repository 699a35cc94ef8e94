#include "store/retention/enforcer.h"

#include <gmock/gmock.h>

#include "base/log.h"
#include "core/agents.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

// One count every ten days, for 300 days.
struct Expiring : testing::Test, ScratchStore {
    Expiring() {
        set_log_muted(true);
        restart();
        step();
        for (Seconds age = 5 * kDay; age < 300 * kDay; age += 10 * kDay) {
            count(now - age);
        }
        step();
    }
    ~Expiring() override { set_log_muted(false); }

    void restart() {
        enforcer.reset();
        open();
        enforcer.emplace(*store);
    }

    void reboot() {
        boot += "'";
        booted = now;
        restart();
    }

    void step(Seconds later = 0) {
        now += later;
        while (!enforcer->step(retention, {(now + clock_ahead) * kNsPerSecond, (now - booted) * kNsPerSecond, boot})) {
        }
    }

    std::string notices() const {
        std::string texts;
        for (const auto& notice : read_notices(*store)) {
            texts += notice.kind + ": " + notice.text;
        }
        return texts;
    }

    static constexpr Retention kTypo{13 * kMinute, 13 * kMinute, 13 * kMinute};

    Seconds now = kStart + 500 * kDay;
    Seconds clock_ahead = 0;
    Seconds booted = 0;
    std::string boot = "boot";
    std::optional<RetentionEnforcer> enforcer;
};

TEST_F(Expiring, GoesByTheTimeThatHasPassed) {
    step(100 * kDay);
    EXPECT_EQ(total(), 30U);
    step(50 * kDay);
    EXPECT_EQ(total(), 25U);
    EXPECT_THAT(notices(), IsEmpty());
}

TEST_F(Expiring, IsNotHastenedByAClockThatIsYearsAheadThroughRestartsAndReboots) {
    clock_ahead = 1000 * kDay;
    for (int day = 0; day < 10; ++day) {
        day % 2 == 0 ? restart() : reboot();
        step(kDay);
    }
    EXPECT_EQ(total(), 30U);
    clock_ahead = 0;
    step(141 * kDay);
    EXPECT_EQ(total(), 25U) << "and goes on afterwards";
}

TEST_F(Expiring, SparesWhatWasFiledWhileTheClockWasBehind) {
    clock_ahead = -450 * kDay;
    step(1);
    count(now + clock_ahead, 100);
    clock_ahead = 0;
    step(kDay);
    EXPECT_EQ(total(), 130U);
}

TEST_F(Expiring, OnANewHubWhoseClockIsAheadGoesByTheAgents) {
    ScratchStore hub;
    hub.open();
    RetentionEnforcer fresh(*hub.store);
    const Instant wrong{(now + 1000 * kDay) * kNsPerSecond, 0, boot};
    fresh.step({}, wrong);
    const AgentReport report{"a", wrong.wall_ns, "", {.skew = ClockSkew{-1000 * kDay * kNsPerSecond, 1}}};
    hub.store->put(std::array{report.record()});
    hub.count(now);
    fresh.step({}, wrong);
    EXPECT_EQ(hub.scan({now, now + 1}).range.length(), 1);
    EXPECT_EQ(hub.total(), 1U);
}

TEST_F(Expiring, AShorterRetentionWaitsADayBehindANoticeAlsoThroughARestart) {
    retention = kTypo;
    step();
    EXPECT_THAT(notices(),
                AllOf(HasSubstr("keep_hours = 13m deletes all history before"),
                      HasSubstr("From " + format_time(now + kDay)), HasSubstr(format_time(now - 295 * kDay))));
    step(kDay - 10);
    restart();
    step(5);
    EXPECT_EQ(total(), 30U);
    step(5);
    EXPECT_EQ(total(), 0U);
    EXPECT_THAT(notices(), IsEmpty());
}

TEST_F(Expiring, ACorrectedTypoDeletesNothingAndTheNextWaitsItsOwnDay) {
    retention = kTypo;
    step();
    retention = {};
    step(kDay - 10);
    EXPECT_THAT(notices(), IsEmpty());
    retention = kTypo;
    step(5);
    step(kHour);
    EXPECT_EQ(total(), 30U);
}

TEST_F(Expiring, TheDayIsNotCutShortByTheClock) {
    retention = kTypo;
    step();
    clock_ahead = 2 * kDay;
    reboot();
    step(kHour);
    EXPECT_EQ(total(), 30U);
}

TEST_F(Expiring, AShorterRetentionThatDeletesNothingNeedsNoNotice) {
    retention.hours = 350 * kDay;
    step();
    EXPECT_THAT(notices(), IsEmpty());
    step(100 * kDay);
    EXPECT_EQ(total(), 25U);
}

TEST_F(Expiring, AConfirmationAppliesItsOwnRetentionAtOnceAndNoOther) {
    retention.hours = 100 * kDay;
    store->put(std::array{Confirmation{1, now, kTypo}.record()});
    step();
    EXPECT_EQ(total(), 30U);
    store->put(std::array{Confirmation{2, now, retention}.record()});
    step();
    EXPECT_EQ(total(), 10U);
    retention = {};
    step();
    retention.hours = 100 * kDay;
    step(20 * kDay);
    EXPECT_EQ(total(), 10U) << "it counts once";
}

TEST_F(Expiring, AStoreWithoutAStateIsNotCutToTheConfigurationThatItIsFirstOpenedWith) {
    sql("DELETE FROM records");
    retention = kTypo;
    reboot();
    step();
    EXPECT_EQ(total(), 30U);
    EXPECT_THAT(notices(), HasSubstr("keep_hours"));
}

TEST_F(Expiring, ASmallerSizeWaitsTooAndThenANoticeSaysWhatIsKept) {
    retention.seconds = 10 * kDay;
    step();
    for (Seconds age = 1; age <= 600; ++age) {
        count(now - age, 1, 200);
    }
    retention.max_bytes = 1'000'000;
    step();
    EXPECT_THAT(notices(), HasSubstr("max_size = 1.00 MB deletes"));
    EXPECT_GT(store->size_bytes(), retention.max_bytes);
    step(kDay);
    step();
    EXPECT_LE(store->size_bytes(), retention.max_bytes);
    EXPECT_THAT(notices(), AllOf(HasSubstr("store-size: max_size"), HasSubstr("seconds for 1d (keep_seconds is 10d)")));
    EXPECT_EQ(total(), 30U + 600 * 200);
    retention.max_bytes *= 50;
    step();
    EXPECT_THAT(notices(), testing::Not(HasSubstr("store-size")));
}

TEST_F(Expiring, AStoreThatWasSetAsideIsDeletedAWeekAfterItsNotice) {
    leave_damage_note(directory, "a test");
    step();
    step();
    const auto aside = store->set_aside().at(0);
    EXPECT_THAT(notices(), HasSubstr(aside));
    clock_ahead = 30 * kDay;
    step(7 * kDay - 1);
    EXPECT_TRUE(std::filesystem::exists(aside));
    step(1);
    EXPECT_FALSE(std::filesystem::exists(aside));
    EXPECT_THAT(notices(), IsEmpty());
}

}  // namespace
}  // namespace inquest
