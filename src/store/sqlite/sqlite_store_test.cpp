#include <algorithm>
#include <numeric>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

struct SqliteHistory : testing::Test, ScratchStore {
    SqliteHistory() { open(); }
};

RC_GTEST_FIXTURE_PROP(SqliteHistory, SumsAnyRangeExactlyWhateverWasLateRolledUpOrThinnedOut, ()) {
    const auto any_time = [] { return kStart + *rc::gen::resize(100, rc::gen::inRange<Seconds>(0, 4 * kHour)); };
    retention = {.seconds = *rc::gen::element(kMinute, kDay), .minutes = *rc::gen::element(kHour, kDay)};
    std::multimap<Seconds, std::uint64_t> truth;
    for (const auto amount : *rc::gen::scale(0.4, rc::gen::arbitrary<std::vector<std::uint8_t>>())) {
        count(truth.emplace(any_time(), amount)->first, amount);
        if (amount % 4 == 0) {
            maintain(any_time());
        }
    }
    const Seconds since = any_time();
    const TimeRange asked{since, since + 1 + any_time() - kStart};
    const auto scanned = scan(asked, *rc::gen::element<Seconds>(0, 1, 7, 60, 90, 3600));
    RC_ASSERT(scanned.range.since <= asked.since);
    RC_ASSERT(scanned.range.until >= asked.until);

    std::map<Seconds, std::uint64_t> differences;
    for (const auto& [at, amount] : truth) {
        if (scanned.range.contains(at)) {
            differences[scanned.step == 0 ? scanned.range.since : round_down(at, scanned.step)] += amount;
        }
    }
    for (const auto& [start, rows] : scanned.steps) {
        differences[start] -= rows.total(0);
    }
    RC_ASSERT(std::ranges::all_of(differences, [](const auto& step) { return step.second == 0; }));
}

TEST_F(SqliteHistory, RollsSecondsUpIntoOneBlockAMinuteAndOneAnHour) {
    for (Seconds at = 0; at < 180; at += 10) {
        count(kStart + at);
    }
    maintain(kStart + 150);
    EXPECT_EQ(sql("SELECT count(*) FROM blocks WHERE unit = 60"), 2);
    maintain(kStart + kHour + 10);
    EXPECT_EQ(sql("SELECT count(*) FROM blocks WHERE unit = 3600"), 1);
    EXPECT_EQ(sql("SELECT count(*) FROM unrolled"), 0);
    EXPECT_EQ(total(), 18U);
}

TEST_F(SqliteHistory, WidensARangeToMinutesThenHoursAndAtLastCallsItAGap) {
    const TimeRange second{kStart + 90, kStart + 91};
    count(second.since);
    for (const auto& [age, answered] :
         {std::pair{kDay, second}, {2 * kDay, {kStart + 60, kStart + 120}}, {31 * kDay, {kStart, kStart + kHour}}}) {
        maintain(kStart + age);
        EXPECT_EQ(scan(second).range, answered);
        EXPECT_EQ(total(second), 1U);
        EXPECT_THAT(gaps(second), testing::IsEmpty());
    }
    maintain(kStart + 401 * kDay);
    EXPECT_EQ(total(), 0U);
    EXPECT_THAT(gaps(second), testing::SizeIs(1));
}

TEST_F(SqliteHistory, MeetsItsSizeByGivingUpTheOldestSecondsAndNoTotal) {
    for (Seconds at = 0; at < 200; ++at) {
        count(kStart + at, 1, 200);
    }
    constexpr std::uint64_t kLimit = 300'000;
    retention = {.max_bytes = kLimit};
    open();
    ASSERT_GT(std::filesystem::file_size(path()), kLimit);
    maintain(kStart + 200);

    EXPECT_LE(std::filesystem::file_size(path()), kLimit);
    EXPECT_EQ(total(), 200U * 200);
    EXPECT_EQ(scan({kStart, kStart + 1}).range.length(), 60);
    EXPECT_EQ(scan({kStart + 199, kStart + 200}).range.length(), 1);
}

TEST_F(SqliteHistory, KeepsRecentSecondsWhenMinutesFillItAndSaysWhereItCut) {
    constexpr Seconds kNow = kStart + 10 * kHour;
    retention = {.seconds = kHour, .max_bytes = 1'000'000};
    for (Seconds at = kStart; at < kNow; at += at < kNow - 2 * kMinute ? kMinute : 1) {
        count(at, 1, at < kNow - 2 * kMinute ? 200 : 20);
    }
    maintain(kNow);

    EXPECT_LE(store->size_bytes(), retention.max_bytes);
    EXPECT_EQ(total(), 598U * 200 + 120 * 20);
    EXPECT_EQ(scan({kNow - 119, kNow - 118}).range.length(), 1);
    const Seconds cut = store->cut_for_size().minutes;
    EXPECT_EQ(scan({cut - 1, cut}).range.length(), kHour);
    EXPECT_EQ(scan({cut, cut + 1}).range.length(), kMinute);
    EXPECT_EQ(store->cut_for_size().hours, 0);
}

TEST_F(SqliteHistory, MakesRoomAtTheCostOfSecondsFromAClockFarAheadAndNotOfThePast) {
    constexpr Seconds kAhead = kStart + 900 * kDay;
    count(kStart);
    for (Seconds at = 0; at < 200; ++at) {
        count(kAhead + at, 1, 200);
    }
    retention = {.max_bytes = 300'000};
    maintain(kStart + kHour);

    EXPECT_LE(store->size_bytes(), retention.max_bytes);
    EXPECT_EQ(scan({kStart, kStart + 1}).range.length(), 1);
    EXPECT_EQ(total({kAhead + 5, kAhead + 6}), 60U * 200);
    EXPECT_EQ(total(), 1U + 200 * 200);
}

TEST_F(SqliteHistory, ReadsTodaysSecondsAgainOnceAClockThatWasAheadForDaysIsCorrected) {
    count(kStart + 30);
    count(kStart + 20 * kDay);
    maintain(kStart + 22 * kDay);
    count(kStart + 2 * kDay);
    maintain(kStart + 2 * kDay);

    EXPECT_EQ(scan({kStart + 2 * kDay + 5, kStart + 2 * kDay + 6}).range.length(), 1);
    EXPECT_EQ(total({kStart + 30, kStart + 31}), 1U);
    EXPECT_EQ(total({kStart + 20 * kDay, kStart + 20 * kDay + 1}), 1U);
}

TEST_F(SqliteHistory, KeepsTheRunningMinuteHoweverSmallItsLimit) {
    count(kStart + 59);
    count(kStart + 118);
    retention = {.max_bytes = 1};
    maintain(kStart + 119);
    EXPECT_EQ(total(), 2U);
    EXPECT_EQ(sendable_frames(), 1U);
}

TEST_F(SqliteHistory, ExpiresFramesThatFollowOneFromAClockFarAhead) {
    for (const Seconds at : {kStart + 900 * kDay, kStart, kStart + 2 * kDay}) {
        count(at);
    }
    maintain(kStart + 2 * kDay);
    EXPECT_EQ(sendable_frames(), 2U);
    EXPECT_EQ(sql("SELECT start FROM run_log WHERE is_sum"), kStart);
}

TEST_F(SqliteHistory, HasOneWriterAndAnyNumberOfReaders) {
    EXPECT_THAT([&] { SqliteStore::open_for_writing(directory, {}); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("already using the store")));
    const auto reader = SqliteStore::open_for_reading(directory, {});
    count(kStart);
    EXPECT_EQ(reader->runs(), std::vector{run});
    EXPECT_THROW(reader->maintain(kStart, {}), Error);
}

TEST_F(SqliteHistory, RestoredFromACopyIsStillNotHeldUpByReaders) {
    count(kStart);
    ScratchStore restored;
    Database(path(), Database::Mode::read).run("VACUUM INTO ?", restored.path());
    restored.open();
    Database reader(restored.path(), Database::Mode::read);
    const Database::Transaction reading(reader, false);
    ASSERT_EQ(reader.number("SELECT count(*) FROM run_log"), 1);
    restored.last_number = 1;
    restored.count(kStart + 1);
    EXPECT_EQ(restored.total(), 2U);
}

TEST_F(SqliteHistory, SaysSoWhenItsFileIsDeleted) {
    std::filesystem::remove(path());
    EXPECT_THAT([&] { maintain(kStart); }, testing::ThrowsMessage<Error>(testing::HasSubstr("deleted")));
}

// docs/reference/formats.md says what the fixture holds.
struct StoreOfFormat1 : testing::Test, ScratchStore {
    StoreOfFormat1() { std::filesystem::copy_file("tests/fixtures/store-format-1.db", path()); }
};

TEST_F(StoreOfFormat1, AnswersFromHoursMinutesAndSecondsAndTakesMore) {
    open();
    EXPECT_EQ(total({kStart, kStart + 1}), 1U);
    EXPECT_EQ(scan({kStart, kStart + 1}).range.length(), kHour);
    EXPECT_EQ(total({kStart + 2 * kHour, kStart + 2 * kHour + 1}), 20U);
    EXPECT_EQ(total({kStart + 3 * kHour, kStart + 3 * kHour + 1}), 300U);
    const TimeRange reload{kStart + 3 * kHour + 1, kStart + 3 * kHour + 2};
    EXPECT_THAT(gaps(reload), testing::Contains(Gap{"a", "test", reload, "the probes were reloaded"}));
    EXPECT_EQ(store->records("notes", kAllTime).at(0).body, "kept");
    store->add(run, {});
    store->read_run({"a", std::string(kFormat1Run)}, [&](const RunLog& log) {
        const auto unsent = log.overlapping({kStart + 3 * kHour, kStart + 3 * kHour + 1}).at(0).piece.interval();
        EXPECT_EQ(log.rows_in(unsent).find(losses::dataset())->total(0), 300U);
    });

    const std::array sent{NumberedFrame{7, frame(kStart + 4 * kHour, 50'000)},
                          NumberedFrame{8, frame(kStart + 4 * kHour, 4000)}};
    store->append({"b", "origin"}, sent);
    maintain(kStart + 6 * kHour);
    EXPECT_EQ(total({kStart, kAlways.until}), 4321U);
}

TEST(StoreOfFormat2, StillHasItsRunsAndCursors) {
    ScratchStore sample;
    std::filesystem::copy_file("tests/fixtures/store-format-2.db", sample.path());
    sample.open();
    EXPECT_EQ(sample.total({ScratchStore::kStart, ScratchStore::kAlways.until}), 54'321U);
    EXPECT_EQ(sample.sendable_frames(), 1U);
    EXPECT_EQ(sample.store->deliver({{"b", "r2"}}).cursor.numbers, RangeSet({1, 2}));
}

}  // namespace
}  // namespace inquest
