#pragma once

#include <string>

namespace inquest {

// Checks a backup, and leaves a copy of it in the folder, which the store's writer then puts in place of the store.
// A file that is no sound store of this release or an earlier one is bad input.
void stage_restore(const std::string& backup, const std::string& folder);

bool has_staged_restore(const std::string& folder);

// For whoever has the folder's lock.
void install_staged_restore(const std::string& folder);

}  // namespace inquest
