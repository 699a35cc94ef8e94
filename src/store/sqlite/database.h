#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <sqlite3.h>

#include "base/error.h"
#include "base/handle.h"

namespace inquest {

// The file is no longer a sound database.
class DamagedStore : public Error {
public:
    using Error::Error;
};

// The disk is full, read-only or failing. That may pass.
class UnwritableStore : public Error {
public:
    using Error::Error;
};

// It was opened while its disk was read-only, and stays so until it is opened anew.
class ReadOnlyStore : public UnwritableStore {
public:
    using UnwritableStore::UnwritableStore;
};

struct Blob {
    std::string_view bytes;
};

// One connection to SQLite, for one thread at a time.
class Database {
public:
    // A statement in use. Its rows' texts last until the next row.
    class Cursor {
    public:
        Cursor(const Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}

        bool next();
        std::int64_t number(int column) const { return sqlite3_column_int64(statement_.get(), column); }
        std::string_view text(int column) const;

    private:
        const Database& database_;
        Handle<sqlite3_stmt, sqlite3_reset> statement_;
    };

    // Rolls back unless committed.
    class Transaction {
    public:
        Transaction(Database& database, bool writes);
        ~Transaction();
        Transaction(const Transaction&) = delete;

        void commit() { database_.run("COMMIT"); }

    private:
        Database& database_;
    };

    // `file_alone` reads without the write-ahead log and without locks, so nothing may be writing.
    enum class Mode { read, write, file_alone };

    Database(std::string path, Mode mode);

    // `sql` is a literal: its statement is prepared once, and found again by address.
    template <class... Values>
    Cursor query(const char* sql, const Values&... values) {
        sqlite3_stmt* statement = prepared(sql);
        [[maybe_unused]] int position = 0;
        (bind(statement, ++position, values), ...);
        return {*this, statement};
    }

    template <class... Values>
    void run(const char* sql, const Values&... values) {
        for (auto cursor = query(sql, values...); cursor.next();) {
        }
    }

    // The first column of the first row, or 0.
    template <class... Values>
    std::int64_t number(const char* sql, const Values&... values) {
        auto cursor = query(sql, values...);
        return cursor.next() ? cursor.number(0) : 0;
    }

    void run_script(const std::string& sql);
    std::int64_t changes() const { return sqlite3_changes64(connection_.get()); }
    const std::string& path() const { return path_; }

    // Whether the path no longer leads to the file that is open.
    bool has_moved() const;

    // Whether the file's header says that it uses a write-ahead log.
    bool is_in_wal_mode() const;

    // Empties the write-ahead log, unless a reader still needs it.
    bool try_to_truncate_log();

    // Off at first, so that opening a file and refusing it leaves it as it was.
    void set_checkpoint_on_close(bool wanted);
    void tolerate_damage();

private:
    [[noreturn]] void fail(int code) const;
    sqlite3_stmt* prepared(const char* sql);
    void bind(sqlite3_stmt* statement, int position, std::int64_t value) const;
    void bind(sqlite3_stmt* statement, int position, std::string_view value) const;
    void bind(sqlite3_stmt* statement, int position, Blob value) const;

    std::string path_;
    Handle<sqlite3, sqlite3_close> connection_;
    std::map<const char*, Handle<sqlite3_stmt, sqlite3_finalize>> statements_;
};

}  // namespace inquest
