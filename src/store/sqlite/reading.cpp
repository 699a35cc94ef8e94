#include <unistd.h>

#include <fmt/core.h>

#include "model/block.h"
#include "model/datasets.h"
#include "model/gaps.h"
#include "model/scanning.h"
#include "store/sqlite/blocks.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

constexpr std::size_t kIdleReaders = 4;

std::vector<Coverage> read_coverage(Database& database, TimeRange range) {
    // The last two parts find their rows by SQLite's rule that bare columns come from the row with the max or the min.
    std::vector<Coverage> all;
    for (auto row = database.query(
             "SELECT source, since, until, problem, host, resolution FROM coverage WHERE until >= ?1 AND since <= ?2 "
             "UNION ALL SELECT source, since, max(until), problem, host, resolution FROM coverage WHERE until < ?1 "
             "GROUP BY host, source "
             "UNION ALL SELECT source, min(since), until, problem, host, resolution FROM coverage WHERE since > ?2 "
             "GROUP BY host, source",
             range.since, range.until);
         row.next();) {
        all.push_back({std::string(row.text(0)),
                       {row.number(1), row.number(2)},
                       std::string(row.text(3)),
                       std::string(row.text(4)),
                       row.number(5)});
    }
    return coverage_around(std::move(all), range);
}

}  // namespace

// A connection on loan, which sees one state of the store for as long as it lasts.
class SqliteStore::Reader {
public:
    explicit Reader(const SqliteStore& store) : store_(store) {
        if (const std::lock_guard lock(store.readers_mutex_); !store.idle_readers_.empty()) {
            database_ = std::move(store.idle_readers_.back());
            store.idle_readers_.pop_back();
        }
        if (!database_) {
            database_ = std::make_unique<Database>(store.path_, false);
            check_format(*database_);
            database_->run_script("PRAGMA cache_size = -512");
        }
        snapshot_.emplace(*database_, false);
    }

    ~Reader() {
        snapshot_.reset();
        if (const std::lock_guard lock(store_.readers_mutex_); store_.idle_readers_.size() < kIdleReaders) {
            store_.idle_readers_.push_back(std::move(database_));
        }
    }

    Database& operator*() const { return *database_; }
    Database* operator->() const { return database_.get(); }

private:
    const SqliteStore& store_;
    std::unique_ptr<Database> database_;
    std::optional<Database::Transaction> snapshot_;
};

std::unique_ptr<SqliteStore> SqliteStore::open_for_reading(const std::string& folder) {
    std::unique_ptr<SqliteStore> store(new SqliteStore(store_path(folder)));
    if (::access(store->path_.c_str(), R_OK) != 0) {
        const int code = errno;
        throw code == ENOENT
            ? Error("there is no history in " + folder, "start `inquest agent`, or name its folder with --data")
            : system_error("read " + store->path_, code, "run as root, or as a member of the folder's group");
    }
    const Reader first(*store);
    return store;
}

std::string SqliteStore::id() const {
    return fmt::format("{:016x}", static_cast<std::uint64_t>(read_fact(*Reader(*this), "store_id")));
}

Scanned SqliteStore::scan(const Scan& scan) const {
    const Reader reader(*this);
    auto result = empty_result(scan, read_coverage(*reader, scan.range),
                               {read_fact(*reader, horizon_fact(1)), read_fact(*reader, horizon_fact(kMinute))});
    const auto add_blocks = [&](const char* sql, Seconds unit, TimeRange range) {
        for (auto block = reader->query(sql, unit, scan.dataset->name, range.since, range.until); block.next();) {
            const auto host = block.text(1);
            if (std::all_of(scan.where.begin(), scan.where.end(),
                            [&](const Filter& filter) { return filter.key != kHostKey || filter.accepts(host); })) {
                merge_stored_block(*reader, step_rows(result, scan, block.number(0)), block.text(2), host, scan.where);
            }
        }
    };
    for (const auto& [range, unit] : split_into_units(result.range, result.step)) {
        add_blocks("SELECT start, host, data FROM blocks WHERE unit = ? AND dataset = ? AND start >= ? AND start < ?",
                   unit, range);
        for (Seconds finer = unit / 60; finer > 0; finer /= 60) {
            add_blocks(
                "SELECT u.start, host, data FROM unrolled u CROSS JOIN blocks b ON b.id = u.block "
                "WHERE u.unit = ? AND dataset = ? AND u.start >= ? AND u.start < ?",
                finer, range);
        }
    }
    drop_empty_steps(result);
    return result;
}

std::vector<Coverage> SqliteStore::coverage(TimeRange range) const {
    return read_coverage(*Reader(*this), range);
}

std::vector<Record> SqliteStore::records(std::string_view collection, TimeRange range) const {
    const Reader reader(*this);
    std::vector<Record> found;
    for (auto row = reader->query("SELECT id, since, until, revision, body FROM records "
                                  "WHERE collection = ? AND until > ? AND since < ? ORDER BY +id",
                                  collection, range.since, range.until);
         row.next();) {
        found.push_back({std::string(collection),
                         std::string(row.text(0)),
                         {row.number(1), row.number(2)},
                         static_cast<std::uint64_t>(row.number(3)),
                         std::string(row.text(4))});
    }
    return found;
}

std::vector<NumberedFrame> SqliteStore::frames_after(std::uint64_t number, std::size_t max_bytes) const {
    const Reader reader(*this);
    std::vector<NumberedFrame> frames;
    std::size_t bytes = 0;
    for (auto row = reader->query(
             "SELECT id, start, span, first_block, last_block, coverage FROM frames WHERE id > ? ORDER BY id", number);
         (frames.empty() || bytes < max_bytes) && row.next();) {
        Frame frame{.start = row.number(1), .span = row.number(2), .coverage = decode_coverage(row.text(5))};
        bytes += row.text(5).size();
        std::int64_t blocks_missing = row.number(4) - row.number(3) + 1;
        for (auto block = reader->query("SELECT dataset, data FROM blocks WHERE id BETWEEN ? AND ?", row.number(3),
                                        row.number(4));
             block.next(); --blocks_missing) {
            if (const Dataset* dataset = find_dataset(block.text(0))) {
                merge_stored_block(*reader, frame.rows(*dataset), block.text(1));
                bytes += block.text(1).size();
            }
        }
        // A frame whose rows have expired must not vouch for its time.
        if (blocks_missing == 0) {
            frames.push_back({static_cast<std::uint64_t>(row.number(0)), std::move(frame)});
        }
    }
    return frames;
}

}  // namespace inquest
