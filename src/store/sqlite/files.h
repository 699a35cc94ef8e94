// The files in a store's directory: who may read them, and how one database takes the place of another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/handle.h"

namespace inquest {

constexpr std::string_view kDamagedPrefix = "damaged-";
constexpr std::string_view kReplacedPrefix = "replaced-";

// Makes the directory if need be, and locks it for one writer. Nothing if another has it.
Fd try_lock_directory(const std::string& directory);

// Root may be working for a daemon, which must still be able to use its files afterwards.
void give_to_directory_owner(const std::string& path);

// Makes a database's file if need be, and closes it and its side files to other users. Its group may read it only if
// the directory is open to that group and to nobody else.
void create_private(const std::string& path);

void remove_database(const std::string& path);
void remove_log(const std::string& path);

// Whether a write-ahead log lies beside a database that was copied over the one that it belonged to.
// It may read the whole store.
bool has_foreign_log(const std::string& directory);

// Whether the database must be read without a log: it has none and can get none, or is a backup beside an old one.
bool is_bare_copy(const std::string& directory);

// Moves the store to a new directory whose name has this prefix, and `successor` into its place. Returns that
// directory.
std::string replace_store(const std::string& directory, const std::string& successor, std::string_view prefix);

std::vector<std::string> stores_set_aside(const std::string& directory);

// While it lives, root has only the rights of the directory's owner, who could otherwise redirect its writes by links.
class ActingAsOwner {
public:
    explicit ActingAsOwner(const std::string& directory);
    ~ActingAsOwner();
    ActingAsOwner(const ActingAsOwner&) = delete;
    ActingAsOwner& operator=(const ActingAsOwner&) = delete;

private:
    std::optional<gid_t> own_group_;
};

}  // namespace inquest
