// How the writer opens a store, and puts another file in its place.
#include <fmt/core.h>

#include "base/log.h"
#include "store/sqlite/backup.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/files.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

// Reads what a start depends on. Checking all the blocks would take minutes: their damage is found when they are read.
void read_small_tables(Database& database) {
    for (const char* sql : {"SELECT max(value) FROM facts", "SELECT max(last_number) FROM origins",
                            "SELECT max(until) FROM coverage", "SELECT max(length(CAST(body AS TEXT))) FROM records",
                            "SELECT count(*) FROM records WHERE collection > ''", "SELECT max(name) FROM runs"}) {
        database.run(sql);
    }
}

}  // namespace

std::unique_ptr<SqliteStore> SqliteStore::open_for_writing(const std::string& directory, Catalog catalog) {
    std::unique_ptr<SqliteStore> store(new SqliteStore(directory, std::move(catalog)));
    store->check_at_start();
    return store;
}

std::unique_ptr<SqliteStore> SqliteStore::open_when_possible(const std::string& directory, Catalog catalog) {
    std::unique_ptr<SqliteStore> store(new SqliteStore(directory, std::move(catalog)));
    try {
        store->check_at_start();
    } catch (const UnwritableStore& error) {
        log_debug(error.what());  // The first write reports it.
    }
    return store;
}

void SqliteStore::check_at_start() {
    is_writer_ = true;
    write([&](Database& database) {
        if (const auto note = read_damage_note(directory_)) {
            throw DamagedStore(*note);
        }
        read_small_tables(database);
        known_id_ = read_fact(database, kStoreIdFact);
    });
}

void SqliteStore::open_writer() {
    if (!directory_lock_) {
        directory_lock_ = try_lock_directory(directory_);
    }
    if (!directory_lock_) {
        throw Error("another agent or hub is already using the store in " + directory_,
                    "stop it, or choose another directory with --data");
    }
    if (has_staged_restore(directory_)) {
        install_staged_restore(directory_);
    } else if (successor_is_due(directory_)) {
        install_successor(directory_);
    } else if (has_foreign_log(directory_)) {
        log_warning(store_path(directory_) + " was replaced: the write-ahead log of the earlier file is dropped");
        remove_log(store_path(directory_));
    }
    create_private(store_path(directory_));
    writer_ = std::make_unique<Database>(store_path(directory_), Database::Mode::write);
    try {
        prepare_for_writing(*writer_);
    } catch (const DamagedStore&) {
        throw;
    } catch (const Error&) {
        writer_.reset();
        throw;
    }
}

void SqliteStore::replace_files(const std::function<void()>& install) {
    const std::lock_guard lock(readers_mutex_);
    idle_readers_.clear();
    writer_.reset();
    log_limit_ = {};
    instance_id_ = random_id();
    install();
    open_writer();
}

void SqliteStore::replace_damaged(std::string_view problem) {
    build_successor(directory_, *writer_, known_id_);
    replace_files([&] {
        log_warning(
            fmt::format("the store is damaged ({}): it is set aside in {}; what could be read is kept, and the "
                        "rest is a gap",
                        problem, install_successor(directory_)));
    });
}

void SqliteStore::install_restored() {
    write([&](Database&) {
        if (has_staged_restore(directory_)) {
            known_id_.reset();
            replace_files([&] { install_staged_restore(directory_); });
            log_info("restored the history from a backup");
        }
    });
}

std::string SqliteStore::instance_id() const {
    const std::lock_guard lock(readers_mutex_);
    return instance_id_;
}

}  // namespace inquest
