#include "store/sqlite/damage.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "base/file.h"
#include "base/log.h"
#include "store/sqlite/files.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

std::string note_path(const std::string& directory) {
    return directory + "/damage-found";
}

std::string successor_path(const std::string& directory) {
    return store_path(directory) + ".new";
}

void fill_successor(const std::string& directory, Database* damaged, std::optional<std::int64_t> known_id) {
    remove_database(successor_path(directory));
    try {
        create_private(successor_path(directory));
        Database fresh(successor_path(directory), Database::Mode::write);
        prepare_for_writing(fresh);
        salvage(damaged, fresh, known_id, wall_seconds());
        // Only the one file is moved into place, so its log must be empty.
        fresh.run("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (const Error&) {
        remove_database(successor_path(directory));
        throw;
    }
}

}  // namespace

bool leave_damage_note(const std::string& directory, std::string_view problem) {
    const Fd note(::open(note_path(directory).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return note ? ::write(note.get(), problem.data(), problem.size()) >= 0 : errno == EEXIST;
}

std::optional<std::string> read_damage_note(const std::string& directory) {
    return try_read_file(note_path(directory), 1000);
}

void build_successor(const std::string& directory, Database& damaged, std::optional<std::int64_t> known_id) {
    damaged.set_checkpoint_on_close(false);
    // Without this, SQLite reads nothing of a file that is cut short, or that has one bad line in its schema.
    damaged.tolerate_damage();
    refuse_other_format(damaged);
    try {
        fill_successor(directory, &damaged, known_id);
    } catch (const Error& error) {
        log_warning(fmt::format("cannot copy what is left of the damaged store: {}", error.what()));
        fill_successor(directory, nullptr, known_id);
    }
}

std::string install_successor(const std::string& directory) {
    ::unlink(note_path(directory).c_str());
    return replace_store(directory, successor_path(directory), kDamagedPrefix);
}

bool successor_is_due(const std::string& directory) {
    return ::access(store_path(directory).c_str(), F_OK) != 0 && ::access(successor_path(directory).c_str(), F_OK) == 0;
}

}  // namespace inquest
