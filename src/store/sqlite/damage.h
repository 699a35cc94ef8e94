// What becomes of a damaged store's files. They are moved, unchanged, to a folder of their own.
#pragma once

#include "store/sqlite/salvage.h"

namespace inquest {

// Readers cannot mend a store, so they leave a note beside it for its writer. False if they may not.
bool leave_damage_note(const std::string& folder, std::string_view problem);
std::optional<std::string> read_damage_note(const std::string& folder);

// Builds the successor of a damaged store beside it. The store is not changed.
void build_successor(const std::string& folder, Database& damaged, std::optional<std::int64_t> known_id);

// Moves the store aside and its successor into its place. Returns the folder that now has the old files.
std::string install_successor(const std::string& folder);

// Whether a process died half way through `install_successor`.
bool successor_is_due(const std::string& folder);

}  // namespace inquest
