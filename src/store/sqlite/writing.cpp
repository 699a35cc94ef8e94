#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "store/sqlite/backup.h"
#include "store/sqlite/blocks.h"
#include "store/sqlite/cursors.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/postings.h"
#include "store/sqlite/records.h"
#include "store/sqlite/retention.h"
#include "store/sqlite/run_log.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

// Frames of a minute that is over may still be on their way; waiting spares a second block for it.
constexpr Seconds kRollUpDelay = 5;

constexpr std::int64_t kLongestMaintenanceNs = 2 * kNsPerSecond;
constexpr int kLongestYieldMs = 50;

}  // namespace

void SqliteStore::write(const std::function<void(Database&)>& change) {
    if (!is_writer_) {
        throw Error(store_path(directory_) + " is open for reading only");
    }
    ++waiting_writers_;
    const std::lock_guard lock(write_mutex_);
    --waiting_writers_;
    try {
        if (!writer_) {
            open_writer();
        }
        log_limit_.enforce(*writer_);
        change(*writer_);
        return;
    } catch (const DamagedStore& damage) {
        replace_damaged(damage.what());
    } catch (const ReadOnlyStore&) {
        // The connections of one process share their mapping of the log's index, and so whether it can be written.
        const std::lock_guard readers(readers_mutex_);
        idle_readers_.clear();
        writer_.reset();
        throw;
    }
    change(*writer_);
}

void SqliteStore::transact(const std::function<void(Database&)>& change) {
    write([&](Database& database) {
        Database::Transaction transaction(database, true);
        change(database);
        transaction.commit();
    });
}

void SqliteStore::add(const Origin& origin, std::span<const Piece> pieces) {
    transact([&](Database& database) {
        list_format_1(database);
        insert_own(database, origin, pieces);
    });
}

void SqliteStore::split_run(const Origin& from, std::int64_t after, const Origin& to) {
    transact([&](Database& database) { move_frames(database, from, after, to); });
}

void SqliteStore::append(const Origin& origin, std::span<const NumberedFrame> frames) {
    transact([&](Database& database) {
        std::uint64_t last =
            database.number("SELECT last_number FROM origins WHERE host = ? AND store_id = ?", origin.host, origin.run);
        for (const auto& [number, frame] : frames) {
            if (number > last) {
                insert_frame(database, {origin.host}, frame);
                last = number;
            }
        }
        database.run("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", origin.host, origin.run, last);
    });
    flush_log();
}

Delivered SqliteStore::deliver(Delivery delivery) {
    Delivered delivered;
    // After damage the change runs again, and the pieces have been used up: the cursor then asks for them anew.
    transact([&](Database& database) {
        auto pieces = std::exchange(delivery.pieces, {});
        auto attempt = delivery;
        attempt.pieces = std::move(pieces);
        delivered = store_delivery(database, catalog_, std::move(attempt));
    });
    // Also for a mere question: its answer may confirm an earlier batch whose flush failed.
    flush_log();
    return delivered;
}

// `PRAGMA synchronous = FULL` would do the same, but inside the writer's lock, and once for each caller.
void SqliteStore::flush_log() {
    const auto ticket = ++flushes_asked_;
    const std::lock_guard lock(flush_mutex_);
    if (flushes_served_ < ticket) {
        const auto served = flushes_asked_.load();
        const auto path = store_path(directory_) + "-wal";
        if (const Fd log(::open(path.c_str(), O_WRONLY | O_CLOEXEC)); !log || ::fdatasync(log.get()) != 0) {
            throw system_error("flush " + path);
        }
        flushes_served_ = served;
    }
}

void SqliteStore::put(std::span<const Record> records) {
    transact([&](Database& database) {
        for (const auto& record : records) {
            write_record(database, record);
        }
    });
}

void SqliteStore::put_summaries(std::span<const Summary> summaries) {
    transact([&](Database& database) {
        for (const auto& [series, unit, start, parts] : summaries) {
            database.run("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?, ?, ?)", unit, start, series,
                         Blob{parts[Summary::head]}, Blob{parts[Summary::brief]}, Blob{parts[Summary::full]});
        }
    });
}

void SqliteStore::leave_record(const std::string& directory, const Record& record) {
    Database database(store_path(directory), Database::Mode::write);
    check_format(database);
    write_record(database, record);
}

bool SqliteStore::maintain(Seconds now, const Expiry& expiry) {
    if (is_writer_ && has_staged_restore(directory_)) {
        install_restored();
        return false;  // The expiry was worked out for the other store.
    }
    write([&](Database& database) {
        if (database.has_moved()) {
            throw Error(database.path() + " was moved or deleted while in use: restart to begin a new store");
        }
        if (const auto note = read_damage_note(directory_)) {
            throw DamagedStore(*note);
        }
    });
    const TimeRange over{0, now - kRollUpDelay};
    bool has_more = true;
    for (const auto stop_at_ns = monotonic_ns() + kLongestMaintenanceNs; has_more && monotonic_ns() < stop_at_ns;) {
        // A mutex is not fair: without this, batches would wait for the whole of the work.
        for (int waited_ms = 0; waiting_writers_ > 0 && waited_ms < kLongestYieldMs; ++waited_ms) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        write([&](Database& database) {
            has_more = expire_some(database, catalog_, expiry, now) || roll_up_some(database, catalog_, 1, over) ||
                       roll_up_some(database, catalog_, kMinute, over) || index_some(database, catalog_);
        });
    }
    return !has_more;
}

}  // namespace inquest
