#include "store/sqlite/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include <gmock/gmock.h>

#include "base/file.h"
#include "base/log.h"
#include "store/sqlite/backup.h"
#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

namespace fs = std::filesystem;

struct StoreFiles : testing::Test, ScratchStore {
    StoreFiles() { set_log_muted(true); }
    ~StoreFiles() override { set_log_muted(false); }

    void count_seconds(Seconds since, Seconds until) {
        for (Seconds at = since; at < until; ++at) {
            count(kStart + at, 1, 50);
        }
    }

    std::vector<unsigned> modes() const {
        std::vector<unsigned> found;
        for (const char* ending : {"", "-wal", "-shm"}) {
            found.push_back(static_cast<unsigned>(fs::status(path() + ending).permissions()));
        }
        return found;
    }

    ScratchStore elsewhere;
    std::string backup = elsewhere.directory + "/backup.db";
};

TEST_F(StoreFiles, AreClosedToOthersAndOpenToTheGroupOfADirectoryThatIsOpenOnlyToIt) {
    const auto old_mask = ::umask(0);
    for (const auto& [of_directory, of_files] : {std::pair{0755U, 0600U}, {0750U, 0640U}, {0777U, 0600U}}) {
        ::chmod(directory.c_str(), of_directory);
        open();
        count(kStart);
        EXPECT_THAT(modes(), testing::Each(of_files));
        ::chmod(path().c_str(), 0644);
    }
    SqliteStore::open_for_writing(directory + "/new", {});
    EXPECT_EQ(fs::status(directory + "/new").permissions(), fs::perms::owner_all);
    ::umask(old_mask);
}

TEST_F(StoreFiles, ABackupBesideAnOldLogOpensAsItWasTaken) {
    for (const bool is_plain_copy : {false, true}) {
        SCOPED_TRACE(is_plain_copy);
        ScratchStore source;
        source.open();
        source.count(kStart, 7);
        fs::remove(backup);
        if (is_plain_copy) {
            source.open();  // Closing has emptied the log.
            fs::copy_file(source.path(), backup);
        } else {
            source.store->copy_to(backup);
        }
        for (Seconds at = 1; at < 400; ++at) {
            source.count(kStart + at, 1, 50);
        }
        ScratchStore place;
        fs::copy(source.directory, place.directory, fs::copy_options::recursive);
        ASSERT_GT(fs::file_size(place.path() + "-wal"), 0U);
        fs::copy_file(backup, place.path(), fs::copy_options::overwrite_existing);

        place.store = SqliteStore::open_for_reading(place.directory, {});
        EXPECT_EQ(place.total(), 7U);
        place.open();
        EXPECT_EQ(place.total(), 7U);
        EXPECT_THAT(place.store->set_aside(), testing::IsEmpty());
    }
}

TEST_F(StoreFiles, ALogThatWasCopiedWithItsDatabaseIsKept) {
    open();
    count_seconds(0, 400);
    ScratchStore clone;
    fs::copy_file(path() + "-wal", clone.path() + "-wal");
    fs::copy_file(path(), clone.path());
    clone.open();
    EXPECT_EQ(clone.total(), 400U * 50);
}

TEST_F(StoreFiles, ARestoreReplacesARunningStoreAndKeepsTheEarlierOne) {
    open();
    count(kStart, 7);
    store->copy_to(backup);
    count(kStart + 1, 30);
    const auto instance = store->instance_id();
    stage_restore(backup, directory);
    maintain(kStart + 2);

    EXPECT_EQ(total(), 7U);
    EXPECT_NE(store->instance_id(), instance);
    const auto earlier = SqliteStore::open_for_reading(store->set_aside().at(0), {});
    EXPECT_EQ(earlier->scan({&losses::dataset(), kAlways}).rows().total(0), 37U);
}

TEST_F(StoreFiles, ABackupThatIsNoneOrIsDamagedRestoresNothing) {
    open();
    count_seconds(0, 100);
    store->copy_to(backup);
    const auto sound = read_file(backup, 10'000'000);
    Database(backup, Database::Mode::write).run("UPDATE blocks SET data = 'x' WHERE id = 50");
    for (const auto& content :
         {read_file(backup, 10'000'000), sound.substr(0, sound.size() / 2), std::string("text"), std::string()}) {
        write_file(backup, content);
        EXPECT_THAT([&] { stage_restore(backup, directory); },
                    testing::ThrowsMessage<Error>(testing::HasSubstr("nothing was restored")));
        maintain(kStart + 100);
        EXPECT_EQ(total(), 100U * 50);
    }
}

// Each reader leaves only once the next has begun, or has had to wait.
TEST_F(StoreFiles, TheLogStaysSmallUnderReadersThatAlwaysOverlap) {
    open();
    std::unique_ptr<Database> reader;
    std::uintmax_t largest = 0;
    for (Seconds at = 0; at < 400; ++at) {
        const Fd log(::open((path() + "-wal").c_str(), O_RDONLY | O_CLOEXEC));
        std::unique_ptr<Database> next;
        if (::flock(log.get(), LOCK_SH | LOCK_NB) == 0) {
            ::flock(log.get(), LOCK_UN);
            next = std::make_unique<Database>(path(), Database::Mode::read);
            next->run_script("BEGIN; SELECT count(*) FROM facts");
        } else {
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
        }
        reader = std::move(next);
        store->put(std::array{Record{"notes", std::to_string(at), kAllTime, 1, std::string(200'000, 'x')}});
        largest = std::max(largest, fs::file_size(path() + "-wal"));
    }
    EXPECT_LT(largest, 40'000'000U) << "of 80 MB written";
}

TEST_F(StoreFiles, ReadersAreLetInAgainThoughNoWriteFollows) {
    open();
    const Fd log(::open((path() + "-wal").c_str(), O_RDONLY | O_CLOEXEC));
    const auto is_open = [&] { return ::flock(log.get(), LOCK_SH | LOCK_NB) == 0 && ::flock(log.get(), LOCK_UN) == 0; };
    {
        Database reader(path(), Database::Mode::read);
        reader.run_script("BEGIN; SELECT count(*) FROM facts");
        for (int at = 0; at < 100 && is_open(); ++at) {
            store->put(std::array{Record{"notes", std::to_string(at), kAllTime, 1, std::string(1'000'000, 'x')}});
        }
        ASSERT_FALSE(is_open());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    EXPECT_EQ(total(), 0U);
    EXPECT_TRUE(is_open());
}

}  // namespace
}  // namespace inquest
