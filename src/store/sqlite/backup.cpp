#include "store/sqlite/backup.h"

#include <fcntl.h>

#include <fmt/core.h>

#include <filesystem>

#include "base/bytes.h"
#include "core/block.h"
#include "store/sqlite/files.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

std::string staged_restore_path(const std::string& directory) {
    return store_path(directory) + ".restore";
}

// VACUUM INTO reads one snapshot. SQLite's backup API would begin again after each write.
void copy_database(Database& from, const std::string& to) {
    from.run("VACUUM INTO ?", to);
    if (const Fd file(::open(to.c_str(), O_RDONLY | O_CLOEXEC)); !file || ::fsync(file.get()) != 0) {
        throw system_error("write " + to);
    }
}

// Copying has read every page, so only the blocks' own checksums are left to try.
void check_blocks(const std::string& copy, const std::string& original) {
    Database database(copy, Database::Mode::file_alone);
    for (auto block = database.query("SELECT data FROM blocks"); block.next();) {
        try {
            decompress(block.text(0), kMaxBlockBytes);
        } catch (const Error& error) {
            throw DamagedStore(fmt::format("{}: {}", original, error.what()));
        }
    }
}

// A database and its log, in a temporary directory.
class WritableCopy {
public:
    explicit WritableCopy(const std::string& original)
        : directory_(std::filesystem::temp_directory_path() / "inquest-XXXXXX") {
        if (::mkdtemp(directory_.data()) == nullptr) {
            throw system_error("make " + directory_);
        }
        removal_.reset(&directory_);
        for (const char* ending : {"", "-wal"}) {
            std::filesystem::copy_file(original + ending, path() + ending);
        }
    }

    std::string path() const { return store_path(directory_); }

private:
    static void remove_directory(std::string* directory) {
        std::error_code ignored;
        std::filesystem::remove_all(*directory, ignored);
    }

    std::string directory_;
    Handle<std::string, remove_directory> removal_;
};

}  // namespace

void SqliteStore::copy_to(const std::string& path) const {
    Database database(store_path(directory_), reads_file_alone_ ? Database::Mode::file_alone : Database::Mode::read);
    try {
        copy_database(database, path);
        check_blocks(path, database.path());
    } catch (const DamagedStore& damage) {
        read_at_once([&](Database&) { throw DamagedStore(damage); });
        throw;
    }
}

void stage_restore(const std::string& backup, const std::string& directory) {
    if (::access(backup.c_str(), R_OK) != 0) {
        throw bad_input(system_error("read " + backup).what());
    }
    // A copy of a store's whole directory has its last writes in the log.
    const bool has_log = ::access((backup + "-wal").c_str(), R_OK) == 0;
    // SQLite reads a log only through its index, which it could not make beside a copy that is read-only.
    std::optional<WritableCopy> copy;
    if (has_log && ::access((backup + "-shm").c_str(), R_OK) != 0) {
        copy.emplace(backup);
    }
    Database from(copy ? copy->path() : backup, has_log ? Database::Mode::read : Database::Mode::file_alone);
    std::optional<ActingAsOwner> owner;
    const auto partial = staged_restore_path(directory) + ".partial";
    try {
        check_format(from);
        owner.emplace(directory);
        remove_database(partial);
        create_private(partial);
        copy_database(from, partial);
        check_blocks(partial, backup);
    } catch (const UnwritableStore&) {
        remove_database(partial);
        throw;
    } catch (const Error& error) {
        remove_database(partial);
        throw bad_input(fmt::format("{}; nothing was restored", error.what()),
                        "give a file that `inquest backup` wrote");
    }
    if (::rename(partial.c_str(), staged_restore_path(directory).c_str()) != 0) {
        throw system_error("write to " + directory);
    }
}

bool has_staged_restore(const std::string& directory) {
    return ::access(staged_restore_path(directory).c_str(), F_OK) == 0;
}

void install_staged_restore(const std::string& directory) {
    replace_store(directory, staged_restore_path(directory), kReplacedPrefix);
}

}  // namespace inquest
