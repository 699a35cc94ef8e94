#pragma once

#include <optional>

#include "base/clock.h"
#include "store/sqlite/database.h"

namespace inquest {

// What a running writer knows of its store without reading it.
struct StoreIdentity {
    std::optional<std::int64_t> id;
    std::int64_t last_frame = 0;
};

// Fills a new store with all that can still be read from a damaged one, and notes the time of the rest as a gap.
// Without a `damaged` store, all time before `now` is such a gap.
void salvage(Database* damaged, Database& fresh, const StoreIdentity& known, Seconds now);

}  // namespace inquest
