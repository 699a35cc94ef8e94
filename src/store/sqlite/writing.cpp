#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "model/block.h"
#include "store/sqlite/blocks.h"
#include "store/sqlite/retention.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

// Frames of a minute that is over may still be on their way; waiting spares a second block for it.
constexpr Seconds kRollUpDelay = 5;

Fd lock_folder(const std::string& folder) {
    make_folders(folder, 0750);
    Fd lock(::open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!lock) {
        const int code = errno;
        throw system_error("write to " + folder, code, "run as its owner, or name another folder with --data");
    }
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
        throw Error("another agent or hub is already using the store in " + folder,
                    "stop it, or name another folder with --data");
    }
    return lock;
}

void extend_coverage(Database& database, std::string_view host, const Coverage& stretch, Seconds resolution) {
    database.run(
        "UPDATE coverage SET until = max(until, ?6) WHERE (host, source, problem, resolution) = (?1, ?2, ?3, ?4) "
        "AND until >= ?5 AND since = (SELECT max(since) FROM coverage "
        "WHERE (host, source, problem, resolution) = (?1, ?2, ?3, ?4) AND since <= ?5)",
        host, stretch.source, stretch.problem, resolution, stretch.range.since, stretch.range.until);
    if (database.changes() == 0) {
        database.run("INSERT INTO coverage VALUES (?, ?, ?, ?, ?, ?)", host, stretch.source, stretch.problem,
                     resolution, stretch.range.since, stretch.range.until);
    }
}

void insert_frame(Database& database, std::string_view host, const Frame& frame) {
    std::int64_t first_block = 0;
    std::int64_t last_block = -1;
    for (const auto& rows : frame.data) {
        if (!rows.empty()) {
            last_block = insert_block(database, 1, frame.start, host, rows);
            first_block = first_block == 0 ? last_block : first_block;
        }
    }
    for (const auto& stretch : frame.coverage) {
        extend_coverage(database, host, stretch, frame.span);
    }
    database.run("INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?)", host, frame.start, frame.span, first_block,
                 last_block, Blob{encode_coverage(frame.coverage)});
}

}  // namespace

std::unique_ptr<SqliteStore> SqliteStore::open_for_writing(const std::string& folder, Retention retention) {
    std::unique_ptr<SqliteStore> store(new SqliteStore(store_path(folder)));
    store->retention_ = retention;
    store->folder_lock_ = lock_folder(folder);
    store->writer_ = std::make_unique<Database>(store->path_, true);
    prepare_for_writing(*store->writer_);
    return store;
}

Database& SqliteStore::writer() {
    if (!writer_) {
        throw Error(path_ + " is open for reading only");
    }
    return *writer_;
}

void SqliteStore::set_retention(Retention retention) {
    const std::lock_guard lock(write_mutex_);
    retention_ = retention;
}

void SqliteStore::add(const std::string& host, std::span<const Frame> frames) {
    const std::lock_guard lock(write_mutex_);
    Database::Transaction transaction(writer(), true);
    for (const auto& frame : frames) {
        insert_frame(writer(), host, frame);
    }
    transaction.commit();
}

void SqliteStore::number_frames_from(std::uint64_t number) {
    const std::lock_guard lock(write_mutex_);
    writer().run("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'frames'", number);
    if (writer().changes() == 0) {
        writer().run("INSERT INTO sqlite_sequence VALUES ('frames', ?)", number);
    }
}

void SqliteStore::put_durably(const Record& record) {
    const auto set = [&](const char* pragma) {
        const std::lock_guard lock(write_mutex_);
        writer().run_script(pragma);
    };
    set("PRAGMA synchronous = FULL");
    put({&record, 1});
    set("PRAGMA synchronous = NORMAL");
}

void SqliteStore::append(const Origin& origin, std::span<const NumberedFrame> frames) {
    const std::lock_guard lock(write_mutex_);
    Database::Transaction transaction(writer(), true);
    std::uint64_t last = writer().number("SELECT last_number FROM origins WHERE host = ? AND store_id = ?", origin.host,
                                         origin.store_id);
    for (const auto& [number, frame] : frames) {
        if (number > last) {
            insert_frame(writer(), origin.host, frame);
            last = number;
        }
    }
    writer().run("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", origin.host, origin.store_id, last);
    transaction.commit();
}

void SqliteStore::put(std::span<const Record> records) {
    const std::lock_guard lock(write_mutex_);
    Database::Transaction transaction(writer(), true);
    for (const auto& record : records) {
        writer().run(
            "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE "
            "SET since = ?3, until = ?4, revision = ?5, body = ?6 WHERE revision <= ?5",
            record.collection, record.id, record.range.since, record.range.until, record.revision, Blob{record.body});
    }
    transaction.commit();
}

void SqliteStore::maintain(Seconds now) {
    const std::lock_guard lock(write_mutex_);
    apply_retention(writer(), retention_, now);
    roll_up(writer(), 1, now - kRollUpDelay);
    roll_up(writer(), kMinute, now - kRollUpDelay);
}

}  // namespace inquest
