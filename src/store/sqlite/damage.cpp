#include "store/sqlite/damage.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>

#include <fmt/core.h>

#include "base/file.h"
#include "base/log.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// The database first: once it is gone, no reader can pair it with the successor's side files.
constexpr std::array kFileEndings{"", "-wal", "-shm"};

std::string note_path(const std::string& folder) {
    return folder + "/damage-found";
}

std::string successor_path(const std::string& folder) {
    return store_path(folder) + ".new";
}

void remove_successor(const std::string& folder) {
    for (const char* ending : kFileEndings) {
        ::unlink((successor_path(folder) + ending).c_str());
    }
}

void fill_successor(const std::string& folder, Database* damaged, const StoreIdentity& known) {
    remove_successor(folder);
    try {
        Database fresh(successor_path(folder), true);
        prepare_for_writing(fresh);
        salvage(damaged, fresh, known, wall_seconds());
        // Only the one file is moved into place, so its log must be empty.
        fresh.run("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (const Error&) {
        remove_successor(folder);
        throw;
    }
}

std::string make_aside_folder(const std::string& folder) {
    auto time = format_time(wall_seconds());
    std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
    for (unsigned number = 1;; ++number) {
        auto aside = fmt::format("{}/damaged-{}-{}", folder, time, number);
        if (::mkdir(aside.c_str(), 0750) == 0) {
            return aside;
        }
        if (const int code = errno; code != EEXIST) {
            throw system_error("make the folder " + aside, code);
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

bool leave_damage_note(const std::string& folder, std::string_view problem) {
    const Fd note(::open(note_path(folder).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    return note ? ::write(note.get(), problem.data(), problem.size()) >= 0 : errno == EEXIST;
}

std::optional<std::string> read_damage_note(const std::string& folder) {
    return try_read_file(note_path(folder), 1000);
}

void build_successor(const std::string& folder, Database& damaged, const StoreIdentity& known) {
    damaged.set_checkpoint_on_close(false);
    // Without this, SQLite reads nothing of a file that is cut short, or that has one bad line in its schema.
    damaged.tolerate_damage();
    refuse_other_format(damaged);
    try {
        fill_successor(folder, &damaged, known);
    } catch (const Error& error) {
        log_warning(fmt::format("cannot copy what is left of the damaged store: {}", error.what()));
        fill_successor(folder, nullptr, known);
    }
}

std::string install_successor(const std::string& folder) {
    auto aside = make_aside_folder(folder);
    for (const char* ending : kFileEndings) {
        move_if_there(store_path(folder) + ending, store_path(aside) + ending);
    }
    ::unlink(note_path(folder).c_str());
    move_if_there(successor_path(folder), store_path(folder));
    remove_successor(folder);
    return aside;
}

bool successor_is_due(const std::string& folder) {
    return ::access(store_path(folder).c_str(), F_OK) != 0 && ::access(successor_path(folder).c_str(), F_OK) == 0;
}

}  // namespace inquest
