#include "store/sqlite/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "base/file.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// The database first: once it is gone, no reader can pair it with the successor's side files.
constexpr std::array kFileEndings{"", "-wal", "-shm"};

[[noreturn]] void fail_to_write(const std::string& path, int code) {
    const auto error =
        system_error("write to " + path, code, "run as its owner, or choose another directory with --data");
    if (code == EROFS || code == ENOSPC || code == EDQUOT || code == EIO) {
        throw UnwritableStore(error.what());
    }
    throw Error(error);
}

std::optional<struct stat> status_of(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool has_log(const std::string& path) {
    const auto log = status_of(path + "-wal");
    return log && log->st_size > 0;
}

bool passes_integrity_check(const std::string& path, Database::Mode mode) {
    try {
        Database database(path, mode);
        auto verdict = database.query("PRAGMA integrity_check(1)");
        return verdict.next() && verdict.text(0) == "ok";
    } catch (const DamagedStore&) {
        return false;
    }
}

std::string make_aside_directory(const std::string& directory, std::string_view prefix) {
    auto time = format_time(wall_seconds());
    std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
    for (unsigned number = 1;; ++number) {
        auto aside = fmt::format("{}/{}{}-{}", directory, prefix, time, number);
        if (::mkdir(aside.c_str(), 0700) == 0) {
            give_to_directory_owner(aside);
            return aside;
        }
        if (errno != EEXIST) {
            fail_to_write(aside, errno);
        }
    }
}

void move_if_there(const std::string& from, const std::string& to) {
    if (::rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) {
        const int code = errno;
        throw system_error(fmt::format("move {} to {}", from, to), code);
    }
}

}  // namespace

Fd try_lock_directory(const std::string& directory) {
    std::error_code failure;
    if (std::filesystem::create_directories(directory, failure)) {
        ::chmod(directory.c_str(), 0700);
    }
    Fd lock(failure ? -1 : ::open((directory + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!lock) {
        fail_to_write(directory, failure ? failure.value() : errno);
    }
    give_to_directory_owner(directory + "/lock");
    return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd();
}

ActingAsOwner::ActingAsOwner(const std::string& directory) {
    if (const auto place = status_of(directory); place && ::geteuid() == 0 && place->st_uid != 0) {
        own_group_ = ::getegid();
        if (::setegid(place->st_gid) != 0 || ::seteuid(place->st_uid) != 0) {
            throw system_error("act as the owner of " + directory);
        }
    }
}

ActingAsOwner::~ActingAsOwner() {
    if (own_group_ && (::seteuid(0) != 0 || ::setegid(*own_group_) != 0)) {
        std::abort();
    }
}

void give_to_directory_owner(const std::string& path) {
    const auto place = status_of(std::filesystem::path(path).parent_path());
    if (place && ::geteuid() == 0 && place->st_uid != 0) {
        std::ignore = ::lchown(path.c_str(), place->st_uid, place->st_gid);
    }
}

// SQLite gives new side files the mode of their database.
void create_private(const std::string& path) {
    const auto place = status_of(std::filesystem::path(path).parent_path());
    const mode_t mode = place && (place->st_mode & 0011) == 0010 ? 0640 : 0600;
    if (::mknod(path.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST && !status_of(path)) {
        fail_to_write(path, errno);
    }
    for (const char* ending : kFileEndings) {
        const auto file = path + ending;
        if (const auto status = status_of(file);
            status && (status->st_mode & 0777) != mode && ::chmod(file.c_str(), mode) != 0) {
            fail_to_write(file, errno);
        }
    }
}

void remove_database(const std::string& path) {
    ::unlink(path.c_str());
    remove_log(path);
}

void remove_log(const std::string& path) {
    for (const char* ending : std::span(kFileEndings).subspan(1)) {
        ::unlink((path + ending).c_str());
    }
}

// A database changes after its log only when it is replaced, or when a checkpoint was the last thing to happen.
bool has_foreign_log(const std::string& directory) {
    const auto path = store_path(directory);
    const auto file = status_of(path);
    const auto log = status_of(path + "-wal");
    if (!file || file->st_size == 0 || !log || log->st_size == 0) {
        return false;
    }
    if (!Database(path, Database::Mode::file_alone).is_in_wal_mode()) {
        return true;
    }
    return std::tie(file->st_ctim.tv_sec, file->st_ctim.tv_nsec) >=
               std::tie(log->st_mtim.tv_sec, log->st_mtim.tv_nsec) &&
           !passes_integrity_check(path, Database::Mode::read) &&
           passes_integrity_check(path, Database::Mode::file_alone);
}

bool is_bare_copy(const std::string& directory) {
    const auto path = store_path(directory);
    return has_log(path) ? !Database(path, Database::Mode::file_alone).is_in_wal_mode()
                         : !status_of(path + "-shm") && ::access(directory.c_str(), W_OK) != 0;
}

std::string replace_store(const std::string& directory, const std::string& successor, std::string_view prefix) {
    auto aside = make_aside_directory(directory, prefix);
    for (const char* ending : kFileEndings) {
        move_if_there(store_path(directory) + ending, store_path(aside) + ending);
    }
    move_if_there(successor, store_path(directory));
    remove_log(successor);
    // There may have been no store before.
    ::rmdir(aside.c_str());
    return aside;
}

std::vector<std::string> stores_set_aside(const std::string& directory) {
    std::vector<std::string> paths;
    for (const auto& name : list_directory(directory)) {
        const auto path = fmt::format("{}/{}", directory, name);
        if ((name.starts_with(kDamagedPrefix) || name.starts_with(kReplacedPrefix)) && status_of(store_path(path))) {
            paths.push_back(path);
        }
    }
    return paths;
}

}  // namespace inquest
