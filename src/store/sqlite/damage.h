// What becomes of a damaged store's files. They are moved, unchanged, to a directory of their own.
#pragma once

#include "store/sqlite/salvage.h"

namespace inquest {

// Readers cannot repair a store, so they leave a note beside it for its writer. False if they may not.
bool leave_damage_note(const std::string& directory, std::string_view problem);
std::optional<std::string> read_damage_note(const std::string& directory);

// Builds the successor of a damaged store beside it. The store is not changed.
void build_successor(const std::string& directory, Database& damaged, std::optional<std::int64_t> known_id);

// Moves the store aside and its successor into its place. Returns the directory that now has the old files.
std::string install_successor(const std::string& directory);

// Whether a process died half way through `install_successor`.
bool successor_is_due(const std::string& directory);

}  // namespace inquest
