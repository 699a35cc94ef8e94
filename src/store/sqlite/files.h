// The files in a store's folder: who may read them, and how one database takes the place of another.
#pragma once

#include <string>
#include <vector>
#include <optional>

#include <sys/types.h>

#include "base/handle.h"

namespace inquest {

constexpr std::string_view kDamagedPrefix = "damaged-";
constexpr std::string_view kReplacedPrefix = "replaced-";

// Makes the folder if need be, and locks it for one writer. Nothing if another has it.
Fd try_lock_folder(const std::string& folder);

// Root may be working for a daemon, which must still be able to use its files afterwards.
void give_to_folders_owner(const std::string& path);

// Makes a database's file if need be, and closes it and its side files to other users. Its group may read it only if
// the folder is open to that group and to nobody else.
void create_private(const std::string& path);

void remove_database(const std::string& path);
void remove_log(const std::string& path);

// Whether a write-ahead log lies beside a database that was copied over the one that it belonged to.
// It may read the whole store.
bool has_foreign_log(const std::string& folder);

// Whether the database must be read without a log: it has none and can get none, or is a backup beside an old one.
bool is_bare_copy(const std::string& folder);

// Moves the store to a new folder whose name has this prefix, and `successor` into its place. Returns that folder.
std::string replace_store(const std::string& folder, const std::string& successor, std::string_view prefix);

std::vector<std::string> stores_set_aside(const std::string& folder);

// While it lives, root has only the rights of the folder's owner, who could otherwise redirect its writes by links.
class ActingAsOwner {
public:
    explicit ActingAsOwner(const std::string& folder);
    ~ActingAsOwner();
    ActingAsOwner(const ActingAsOwner&) = delete;
    ActingAsOwner& operator=(const ActingAsOwner&) = delete;

private:
    std::optional<gid_t> own_group_;
};

}  // namespace inquest
