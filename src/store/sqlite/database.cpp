#include "store/sqlite/database.h"

#include <cstring>

#include <fmt/core.h>

namespace inquest {
namespace {

constexpr int kBusyTimeoutMs = 10'000;

std::string immutable_uri(const std::string& path) {
    std::string uri = "file:";
    for (const unsigned char byte : path) {
        uri += fmt::format("%{:02x}", byte);
    }
    return uri + "?immutable=1";
}

}  // namespace

bool Database::Cursor::next() {
    const int code = sqlite3_step(statement_.get());
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
        database_.fail(code);
    }
    return code == SQLITE_ROW;
}

std::string_view Database::Cursor::text(int column) const {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Transaction::Transaction(Database& database, bool writes) : database_(database) {
    database_.run(writes ? "BEGIN IMMEDIATE" : "BEGIN");
}

Database::Transaction::~Transaction() {
    if (sqlite3_get_autocommit(database_.connection_.get()) == 0) {
        sqlite3_exec(database_.connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    }
}

Database::Database(std::string path, Mode mode) : path_(std::move(path)) {
    sqlite3* connection = nullptr;
    const int flags = mode == Mode::write  ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
                      : mode == Mode::read ? SQLITE_OPEN_READONLY
                                           : SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
    const auto name = mode == Mode::file_alone ? immutable_uri(path_) : path_;
    const int code = sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(connection);
    if (code != SQLITE_OK) {
        fail(code);
    }
    sqlite3_busy_timeout(connection, kBusyTimeoutMs);
    // A reader who may not write to the directory can open a WAL database only while its two side files exist.
    int keep = 1;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
    set_checkpoint_on_close(false);
}

bool Database::has_moved() const {
    int moved = 0;
    sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved != 0;
}

// Through SQLite's own descriptor: closing another one would drop this process's locks on the file.
bool Database::is_in_wal_mode() const {
    constexpr int kVersionOffset = 18;
    sqlite3_file* file = nullptr;
    sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
    char version = 0;
    return file->pMethods->xRead(file, &version, 1, kVersionOffset) != SQLITE_OK || version != 1;
}

bool Database::try_to_truncate_log() {
    sqlite3_busy_timeout(connection_.get(), 0);
    const int code = sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    sqlite3_busy_timeout(connection_.get(), kBusyTimeoutMs);
    return code == SQLITE_OK;
}

void Database::set_checkpoint_on_close(bool wanted) {
    sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wanted ? 0 : 1, nullptr);
}

void Database::tolerate_damage() {
    sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
}

void Database::fail(int code) const {
    const int system_code = sqlite3_system_errno(connection_.get());
    const bool from_system = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system_code != 0;
    const auto what = fmt::format("{}: {}{}", path_, sqlite3_errmsg(connection_.get()),
                                  from_system ? fmt::format(" ({})", std::strerror(system_code)) : "");
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
        throw DamagedStore(what);
    }
    if (code == SQLITE_READONLY) {
        throw ReadOnlyStore(what, "check the directory's permissions");
    }
    if (code == SQLITE_CANTOPEN) {
        throw UnwritableStore(
            what, "check the directory's permissions; to read a copy that is read-only, copy it to a writable place");
    }
    if (code == SQLITE_FULL || code == SQLITE_IOERR) {
        throw UnwritableStore(what);
    }
    throw Error(what);
}

void Database::run_script(const std::string& sql) {
    if (const int code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr); code != SQLITE_OK) {
        fail(code);
    }
}

sqlite3_stmt* Database::prepared(const char* sql) {
    auto& statement = statements_[sql];
    if (!statement) {
        sqlite3_stmt* made = nullptr;
        if (const int code = sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &made, nullptr);
            code != SQLITE_OK) {
            fail(code);
        }
        statement.reset(made);
    }
    return statement.get();
}

void Database::bind(sqlite3_stmt* statement, int position, std::int64_t value) const {
    sqlite3_bind_int64(statement, position, value);
}

void Database::bind(sqlite3_stmt* statement, int position, std::string_view value) const {
    const int code = sqlite3_bind_text64(statement, position, value.empty() ? "" : value.data(), value.size(),
                                         SQLITE_TRANSIENT, SQLITE_UTF8);
    if (code != SQLITE_OK) {
        fail(code);
    }
}

void Database::bind(sqlite3_stmt* statement, int position, Blob value) const {
    const int code = sqlite3_bind_blob64(statement, position, value.bytes.empty() ? "" : value.bytes.data(),
                                         value.bytes.size(), SQLITE_TRANSIENT);
    if (code != SQLITE_OK) {
        fail(code);
    }
}

}  // namespace inquest
