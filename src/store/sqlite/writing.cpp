#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fmt/core.h>

#include "base/file.h"
#include "base/log.h"
#include "model/block.h"
#include "store/sqlite/blocks.h"
#include "store/sqlite/damage.h"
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

// Returns the frame's number.
std::int64_t insert_frame(Database& database, std::string_view host, const Frame& frame) {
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
    return database.number("SELECT last_insert_rowid()");
}

void insert_records(Database& database, std::span<const Record> records) {
    Database::Transaction transaction(database, true);
    for (const auto& record : records) {
        database.run(
            "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE "
            "SET since = ?3, until = ?4, revision = ?5, body = ?6 WHERE revision <= ?5",
            record.collection, record.id, record.range.since, record.range.until, record.revision, Blob{record.body});
    }
    transaction.commit();
}

// Reads what a start depends on. Checking all the blocks would take minutes: their damage is found when they are read.
void read_small_tables(Database& database) {
    for (const char* sql : {"SELECT max(value) FROM facts", "SELECT max(last_number) FROM origins",
                            "SELECT max(until) FROM coverage", "SELECT max(length(CAST(body AS TEXT))) FROM records",
                            "SELECT count(*) FROM records WHERE collection > ''", "SELECT max(id) FROM frames"}) {
        database.run(sql);
    }
}

}  // namespace

std::unique_ptr<SqliteStore> SqliteStore::open_for_writing(const std::string& folder, Retention retention) {
    std::unique_ptr<SqliteStore> store(new SqliteStore(folder));
    store->retention_ = retention;
    store->folder_lock_ = lock_folder(folder);
    store->write([&](Database& database) {
        if (const auto note = read_damage_note(folder)) {
            throw DamagedStore(*note);
        }
        read_small_tables(database);
        store->identity_ = {read_fact(database, kStoreIdFact),
                            database.number("SELECT seq FROM sqlite_sequence WHERE name = 'frames'")};
    });
    return store;
}

void SqliteStore::open_writer() {
    if (successor_is_due(folder_)) {
        install_successor(folder_);
    }
    writer_ = std::make_unique<Database>(store_path(folder_), true);
    try {
        prepare_for_writing(*writer_);
    } catch (const DamagedStore&) {
        throw;
    } catch (const Error&) {
        writer_.reset();
        throw;
    }
}

void SqliteStore::replace_damaged(std::string_view problem) {
    build_successor(folder_, *writer_, identity_);
    const std::lock_guard lock(readers_mutex_);
    idle_readers_.clear();
    writer_.reset();
    log_warning(
        fmt::format("the store is damaged ({}): it is set aside in {}; what could be read is kept, and the "
                    "rest is a gap",
                    problem, install_successor(folder_)));
    open_writer();
}

void SqliteStore::write(const std::function<void(Database&)>& change) {
    if (!folder_lock_) {
        throw Error(store_path(folder_) + " is open for reading only");
    }
    const std::lock_guard lock(write_mutex_);
    try {
        if (!writer_) {
            open_writer();
        }
        change(*writer_);
        return;
    } catch (const DamagedStore& damage) {
        replace_damaged(damage.what());
    }
    change(*writer_);
}

void SqliteStore::set_retention(Retention retention) {
    const std::lock_guard lock(write_mutex_);
    retention_ = retention;
}

void SqliteStore::add(const std::string& host, std::span<const Frame> frames) {
    write([&](Database& database) {
        Database::Transaction transaction(database, true);
        for (const auto& frame : frames) {
            identity_.last_frame = insert_frame(database, host, frame);
        }
        transaction.commit();
    });
}

void SqliteStore::number_frames_from(std::uint64_t number) {
    write([&](Database& database) {
        identity_.last_frame = std::max<std::int64_t>(identity_.last_frame, number);
        raise_sequence(database, "frames", identity_.last_frame);
    });
}

void SqliteStore::append(const Origin& origin, std::span<const NumberedFrame> frames) {
    write([&](Database& database) {
        Database::Transaction transaction(database, true);
        std::uint64_t last = database.number("SELECT last_number FROM origins WHERE host = ? AND store_id = ?",
                                             origin.host, origin.store_id);
        for (const auto& [number, frame] : frames) {
            if (number > last) {
                insert_frame(database, origin.host, frame);
                last = number;
            }
        }
        database.run("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", origin.host, origin.store_id, last);
        transaction.commit();
    });
    // An agent never sends again what it has a receipt for.
    flush_log();
}

// `PRAGMA synchronous = FULL` would do the same, but inside the writer's lock, and once for each caller.
void SqliteStore::flush_log() {
    const auto ticket = ++flushes_asked_;
    const std::lock_guard lock(flush_mutex_);
    if (flushes_served_ < ticket) {
        const auto served = flushes_asked_.load();
        const auto path = store_path(folder_) + "-wal";
        if (const Fd log(::open(path.c_str(), O_WRONLY | O_CLOEXEC)); !log || ::fdatasync(log.get()) != 0) {
            throw system_error("flush " + path);
        }
        flushes_served_ = served;
    }
}

void SqliteStore::put(std::span<const Record> records) {
    write([&](Database& database) { insert_records(database, records); });
}

void SqliteStore::put_durably(const Record& record) {
    write([&](Database& database) {
        database.run_script("PRAGMA synchronous = FULL");
        insert_records(database, {&record, 1});
        database.run_script("PRAGMA synchronous = NORMAL");
    });
}

void SqliteStore::maintain(Seconds now) {
    write([&](Database& database) {
        if (database.has_moved()) {
            throw Error(database.path() + " was moved or deleted while in use: restart to begin a new store");
        }
        if (const auto note = read_damage_note(folder_)) {
            throw DamagedStore(*note);
        }
        apply_retention(database, retention_, now);
        roll_up(database, 1, now - kRollUpDelay);
        roll_up(database, kMinute, now - kRollUpDelay);
    });
}

}  // namespace inquest
