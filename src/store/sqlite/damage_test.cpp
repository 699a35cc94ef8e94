#include <algorithm>
#include <fstream>

#include <gmock/gmock.h>

#include "base/file.h"
#include "base/log.h"
#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

// One thing a second, for three minutes on each side of a whole hour; the first five minutes are rolled up.
struct Damage : testing::Test, ScratchStore {
    static constexpr TimeRange kCounted{kStart - 180, kStart + 180};
    static constexpr std::size_t kPageBytes = 4096;

    Damage() {
        set_log_muted(true);
        open();
        std::vector<Piece> pieces;
        for (Seconds at = kCounted.since; at < kCounted.until; ++at) {
            pieces.push_back(next_piece(frame(at, 1)));
        }
        store->add(run, pieces);
        store->put(std::array{Record{"notes", "one", kAllTime, 1, "kept"}});
        maintain(kCounted.until - 1);
        id = store->id();
        store.reset();
    }
    ~Damage() override { set_log_muted(false); }

    static std::string bytes_of(const std::string& file) { return read_file(file, 10'000'000); }

    void overwrite_page(std::size_t page) const {
        std::fstream(path(), std::ios::in | std::ios::out).seekp(page * kPageBytes) << std::string(kPageBytes, 'x');
    }

    std::vector<std::string> set_aside() const {
        auto names = list_directory(directory);
        std::erase_if(names, [](const std::string& name) { return !name.starts_with("damaged-"); });
        for (auto& name : names) {
            name = store_path(std::string(directory).append("/").append(name));
        }
        return names;
    }

    // What an agent and its users do, as a result of which any damage comes to light.
    void use() {
        try {
            scan(kCounted, 1);
            scan(kCounted, 60);
            total();
            sendable_frames();
        } catch (const DamagedStore& damage) {
            EXPECT_THAT(damage.advice(), testing::HasSubstr("sets the file aside"));
        }
        maintain(kCounted.until - 1);
        count(kCounted.until + kHour);
    }

    bool is_gap(TimeRange range) const {
        return std::ranges::any_of(gaps(range), [](const Gap& gap) { return gap.reason == kDamageProblem; });
    }

    void expect_nothing_twice_and_every_loss_reported() const {
        for (const Seconds step : {Seconds{1}, kMinute, kHour}) {
            auto steps = scan({kStart - kHour, kStart + kHour}, step);
            for (Seconds at = round_down(kCounted.since, steps.step); at < kCounted.until; at += steps.step) {
                const TimeRange part{std::max(at, kCounted.since), std::min(at + steps.step, kCounted.until)};
                const Seconds found = steps.steps.contains(at) ? steps.steps.at(at).total(0) : 0;
                ASSERT_LE(found, part.length()) << at - kStart;
                ASSERT_TRUE(found == part.length() || is_gap(part)) << at - kStart;
            }
        }
    }

    std::string id;
};

TEST_F(Damage, ToAnyOnePageCountsNothingTwiceAndHidesNoLoss) {
    const auto sound = bytes_of(path());
    for (std::size_t page = 0; page < sound.size() / kPageBytes; ++page) {
        SCOPED_TRACE(page);
        std::filesystem::remove_all(directory);
        make_directories(directory);
        write_file(path(), sound);
        overwrite_page(page);
        const auto damaged = bytes_of(path());
        open();
        use();
        expect_nothing_twice_and_every_loss_reported();
        EXPECT_EQ(total({kCounted.until, kAlways.until}), 1U);
        store.reset();
        for (const auto& file : set_aside()) {
            EXPECT_TRUE(bytes_of(file) == damaged);
        }
    }
}

TEST_F(Damage, ToOneBlockCostsThatSecondAlone) {
    sql("UPDATE blocks SET data = substr(data, 1, length(data) - 1) || 'x' WHERE id = 350");
    const Seconds lost = kCounted.since + 349;
    open();
    const auto elsewhere = SqliteStore::open_for_reading(directory, {});
    EXPECT_THROW(elsewhere->scan({&losses::dataset(), kCounted}), DamagedStore);
    maintain(kCounted.until - 1);

    EXPECT_EQ(set_aside().size(), 1U);
    EXPECT_EQ(elsewhere->scan({&losses::dataset(), kCounted}).rows().total(0), 359U);
    EXPECT_EQ(gaps(kCounted), (std::vector<Gap>{{"a", "test", {lost, lost + 1}, std::string(kDamageProblem)}}));
    EXPECT_EQ(store->id(), id);
    EXPECT_EQ(store->records("notes", kAllTime).size(), 1U);
    EXPECT_EQ(sendable_frames(), 359U);
}

TEST_F(Damage, ThatARollUpMeetsDoesNotStopIt) {
    sql("UPDATE blocks SET data = 'x' WHERE id = 350");
    open();
    maintain(kStart + 2 * kHour);
    EXPECT_EQ(sql("SELECT count(*) FROM unrolled"), 0);
    EXPECT_EQ(total(), 359U);
}

TEST_F(Damage, ToAnHourIsMendedFromItsMinutes) {
    sql("UPDATE blocks SET data = 'x' WHERE unit = 3600");
    open();
    use();
    EXPECT_EQ(total({kStart - kHour, kStart + kHour}), 360U);
}

TEST_F(Damage, ThatCutsTheFileShortLeavesItsBeginning) {
    std::filesystem::resize_file(path(), std::filesystem::file_size(path()) * 3 / 4);
    open();
    use();
    EXPECT_EQ(set_aside().size(), 1U);
    EXPECT_EQ(total({kCounted.since, kCounted.since + 10}), 10U);
    expect_nothing_twice_and_every_loss_reported();
}

TEST_F(Damage, ToEverythingWhileRunningKeepsTheIdAndTellsAgentsToAskAgain) {
    open();
    const auto instance = store->instance_id();
    for (std::size_t page = 0; page < std::filesystem::file_size(path()) / kPageBytes; ++page) {
        overwrite_page(page);
    }
    use();
    EXPECT_EQ(store->id(), id);
    EXPECT_NE(store->instance_id(), instance);
}

TEST_F(Damage, TwiceOverKeepsBothFiles) {
    for (const char* content : {"the first is no database", "nor is the second"}) {
        write_file(path(), std::string(kPageBytes, ' ') + content);
        open();
        store.reset();
    }
    ASSERT_EQ(set_aside().size(), 2U);
    EXPECT_THAT(bytes_of(set_aside()[0]), testing::EndsWith("no database"));
    EXPECT_THAT(bytes_of(set_aside()[1]), testing::EndsWith("second"));
}

TEST_F(Damage, WhoseMendingWasInterruptedIsFinishedAtTheNextStart) {
    std::filesystem::rename(path(), path() + ".new");
    open();
    EXPECT_EQ(total(), 360U);
}

TEST_F(Damage, IsNotWhatALaterFormatOrAnotherProgramsFileIs) {
    for (const auto& [change, complaint] : {std::pair{"PRAGMA user_version = 3", "has format 3"},
                                            {"PRAGMA application_id = 1", "is not a store of inquest's"}}) {
        sql(change);
        write_file(directory + "/damage-found", "");
        const auto before = bytes_of(path()) + bytes_of(path() + "-wal");
        EXPECT_THAT([&] { open(); }, testing::ThrowsMessage<Error>(testing::HasSubstr(complaint)));
        EXPECT_THROW(SqliteStore::open_for_reading(directory, {}), Error);
        EXPECT_TRUE(bytes_of(path()) + bytes_of(path() + "-wal") == before);
        EXPECT_THAT(set_aside(), testing::IsEmpty());
    }
}

}  // namespace
}  // namespace inquest
