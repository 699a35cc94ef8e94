#include "store/sqlite/schema.h"

#include <fmt/core.h>

namespace inquest {
namespace {

constexpr int kStoreFormat = 2;
constexpr int kApplicationId = 0x696e7173;  // "inqs"

// docs/reference/formats.md explains the tables. A new store takes the same steps as an old one.
constexpr const char* kFormat1 = R"sql(
CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE origins (host TEXT, store_id TEXT, last_number INTEGER NOT NULL, PRIMARY KEY (host, store_id)) WITHOUT ROWID;
CREATE TABLE frames (id INTEGER PRIMARY KEY AUTOINCREMENT, host TEXT NOT NULL, start INTEGER NOT NULL,
                     span INTEGER NOT NULL, first_block INTEGER NOT NULL, last_block INTEGER NOT NULL, coverage BLOB NOT NULL);
CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, unit INTEGER NOT NULL, dataset TEXT NOT NULL,
                     start INTEGER NOT NULL, host TEXT NOT NULL, data BLOB NOT NULL);
CREATE INDEX blocks_by_time ON blocks (unit, dataset, start);
CREATE TABLE unrolled (unit INTEGER, start INTEGER, block INTEGER, PRIMARY KEY (unit, start, block)) WITHOUT ROWID;
CREATE TABLE coverage (host TEXT, source TEXT, problem TEXT, resolution INTEGER, since INTEGER, until INTEGER NOT NULL,
                       PRIMARY KEY (host, source, problem, resolution, since)) WITHOUT ROWID;
CREATE TABLE records (collection TEXT, id TEXT, since INTEGER NOT NULL, until INTEGER NOT NULL,
                      revision INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (collection, id));
CREATE INDEX records_by_end ON records (collection, until);
INSERT INTO facts VALUES ('store_id', random());
)sql";

constexpr const char* kToFormat2 = R"sql(
DROP TABLE frames;
DELETE FROM records WHERE collection = 'push';
ALTER TABLE blocks ADD COLUMN run INTEGER NOT NULL DEFAULT 0;
DROP INDEX blocks_by_time;
CREATE INDEX blocks_by_time ON blocks (unit, dataset, start, host);
CREATE TABLE runs (id INTEGER NOT NULL UNIQUE, host TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE run_log (run INTEGER, last INTEGER, numbers BLOB NOT NULL, start INTEGER NOT NULL, span INTEGER NOT NULL,
                      is_sum INTEGER NOT NULL, first_block INTEGER NOT NULL, end_block INTEGER NOT NULL,
                      coverage BLOB NOT NULL, PRIMARY KEY (run, last)) WITHOUT ROWID;
CREATE INDEX run_log_by_time ON run_log (span, start);
CREATE TABLE summaries (unit INTEGER NOT NULL, start INTEGER NOT NULL, series TEXT NOT NULL, head BLOB NOT NULL,
                        brief BLOB NOT NULL, full BLOB NOT NULL, UNIQUE (unit, start, series));
CREATE TABLE postings (dataset TEXT, key TEXT, value TEXT, day INTEGER, host TEXT,
                       PRIMARY KEY (dataset, key, value, day, host)) WITHOUT ROWID;
PRAGMA user_version = 2;
)sql";

void migrate(Database& database) {
    if (database.number("PRAGMA user_version") == 1) {
        Database::Transaction transaction(database, true);
        database.run_script(kToFormat2);
        count_block_bytes(database);
        write_fact(database, kUnlistedFact, database.number("SELECT count(*) FROM coverage"));
        transaction.commit();
    }
}

}  // namespace

void check_format(Database& database) {
    if (database.number("PRAGMA application_id") != kApplicationId) {
        throw Error(database.path() + " is not a store of inquest's", "choose another directory with --data");
    }
    if (const auto format = database.number("PRAGMA user_version"); format < 1 || format > kStoreFormat) {
        throw Error(
            fmt::format("{} has format {}, and this release reads up to {}", database.path(), format, kStoreFormat),
            "use the release that wrote it, or a later one");
    }
}

void refuse_other_format(Database& database) {
    try {
        check_format(database);
    } catch (const DamagedStore&) {
        return;
    }
}

void prepare_for_writing(Database& database) {
    // The header is read first: a later release's schema may look like damage to this SQLite.
    if (database.number("PRAGMA application_id") == 0 && database.number("SELECT count(*) FROM sqlite_schema") == 0) {
        database.run_script(
            fmt::format("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN; {}"
                        "PRAGMA application_id = {}; PRAGMA user_version = 1; COMMIT;",
                        kFormat1, kApplicationId));
    }
    check_format(database);
    // A store that was restored from a copy may have lost this mode.
    database.run_script("PRAGMA journal_mode = WAL");
    // In WAL mode NORMAL survives a killed process; only a power cut can take back the last commits.
    database.run_script(
        "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -512;"
        "PRAGMA journal_size_limit = 4200000;");
    migrate(database);
    database.set_checkpoint_on_close(true);
}

void raise_sequence(Database& database, std::string_view table, std::int64_t id) {
    database.run("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", id, table);
    if (database.changes() == 0) {
        database.run("INSERT INTO sqlite_sequence VALUES (?, ?)", table, id);
    }
}

std::int64_t read_fact(Database& database, std::string_view name) {
    return database.number("SELECT value FROM facts WHERE name = ?", name);
}

void write_fact(Database& database, std::string_view name, std::int64_t value) {
    database.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value);
}

std::string unit_fact(std::string_view name, Seconds unit) {
    return fmt::format("{}_{}", name, unit);
}

Horizons read_horizons(Database& database, std::string_view name) {
    return {read_fact(database, unit_fact(name, 1)), read_fact(database, unit_fact(name, kMinute))};
}

void raise_fact(Database& database, std::string_view name, std::int64_t value) {
    write_fact(database, name, std::max(value, read_fact(database, name)));
}

void count_block_bytes(Database& database) {
    database.run("DELETE FROM facts WHERE name GLOB 'bytes_*'");
    database.run(
        "INSERT INTO facts SELECT 'bytes_' || unit, sum(length(data) + ?) FROM blocks NOT INDEXED GROUP BY +unit",
        kBlockOverheadBytes);
}

}  // namespace inquest
