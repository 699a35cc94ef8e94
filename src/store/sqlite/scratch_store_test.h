// What this directory's tests share.
#pragma once

#include <filesystem>

#include <gtest/gtest.h>

#include "core/gaps.h"
#include "core/health_data.h"
#include "store/retention_config.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {

// A store in a directory of its own, which counts things in the dataset of losses: it has the fewest keys.
struct ScratchStore {
    static constexpr Seconds kStart = 1'699'999'200;  // A whole hour in the past.
    static constexpr TimeRange kAlways{0, kStart + 1000 * kDay};

    ScratchStore() {
        directory = (std::filesystem::exists("/dev/shm") ? "/dev/shm/" : testing::TempDir()) + "inquest-store-XXXXXX";
        directory = ::mkdtemp(directory.data());
    }
    ~ScratchStore() {
        store.reset();
        std::filesystem::remove_all(directory);
    }

    void open() {
        store.reset();
        store = SqliteStore::open_for_writing(directory, {});
    }

    void maintain(Seconds now) const {
        const Expiry expiry{{now - retention.seconds, now - retention.minutes, now - retention.hours},
                            retention.max_bytes};
        while (!store->maintain(now, expiry)) {
        }
    }

    // `kinds` rows of `amount` each.
    static Frame frame(Seconds at, std::uint64_t amount, std::uint64_t kinds = 1) {
        Frame made{.start = at, .coverage = {{"test", {at, at + 1}}}};
        for (std::uint64_t kind = 0; kind < kinds; ++kind) {
            made.count_loss("test", std::to_string((kind + 1) * 0x9e3779b97f4a7c15), amount);
        }
        return made;
    }

    void count(Seconds at, std::uint64_t amount = 1, std::uint64_t kinds = 1) {
        store->add(run, std::array{next_piece(frame(at, amount, kinds))});
    }

    Piece next_piece(Frame made) {
        ++last_number;
        return {RangeSet({last_number, last_number + 1}), std::move(made)};
    }

    // The single frames that could be sent.
    std::size_t sendable_frames() const {
        std::size_t found = 0;
        store->read_run(run, [&](const RunLog& log) {
            log.visit_from(0, [&](const RunLog::Entry& entry) {
                found += !entry.piece.is_complete && log.frame_of(entry) ? 1 : 0;
                return true;
            });
        });
        return found;
    }

    Scanned scan(TimeRange range, Seconds step = 0) const {
        return store->scan({.dataset = &losses::dataset(), .range = range, .step = step});
    }

    std::uint64_t total(TimeRange range = kAlways) const { return scan(range).rows().total(0); }

    std::vector<Gap> gaps(TimeRange range) const {
        return find_gaps(store->coverage(range), "test", range, kAlways.until);
    }

    std::string path() const { return store_path(directory); }

    // Behind the store's back.
    std::int64_t sql(const char* statement) const { return Database(path(), Database::Mode::write).number(statement); }

    std::string directory;
    Retention retention;
    Origin run{"a", "r1"};
    std::int64_t last_number = 0;
    std::unique_ptr<SqliteStore> store;
};

}  // namespace inquest
