#pragma once

#include <optional>

#include "base/clock.h"
#include "store/sqlite/database.h"

namespace inquest {

// Fills a new store with all that can still be read from a damaged one, and notes the time of the rest as a gap.
// Without a `damaged` store, all time before `now` is such a gap. A running writer knows the store's id.
void salvage(Database* damaged, Database& fresh, std::optional<std::int64_t> known_id, Seconds now);

}  // namespace inquest
