#pragma once

#include <string>

namespace inquest {

// Checks a backup, and leaves a copy of it in the directory, which the store's writer then puts in place of the store.
// A file that is no sound store of this release or an earlier one is bad input.
void stage_restore(const std::string& backup, const std::string& directory);

bool has_staged_restore(const std::string& directory);

// For whoever has the directory's lock.
void install_staged_restore(const std::string& directory);

}  // namespace inquest
