#pragma once

#include "core/catalog.h"
#include "store/durable_store.h"
#include "store/sqlite/database.h"

namespace inquest {

// Takes one short step of the expiry, and returns false if there was none left to take.
// Nothing finer than an hour goes before it has been rolled up.
bool expire_some(Database& database, const Catalog& catalog, const Expiry& expiry, Seconds now);

// Without free pages.
std::uint64_t used_bytes(Database& database);

// The earliest start within the range of anything in this unit.
std::optional<Seconds> first_start(Database& database, const Catalog& catalog, Seconds unit, TimeRange range);

}  // namespace inquest
