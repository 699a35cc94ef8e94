// Blocks are only ever added and deleted. Each one of seconds or minutes is listed in `unrolled` until it has been
// summed into a coarser one, so the total of any hour is its hour blocks plus its unrolled finer ones.
#pragma once

#include "model/history.h"
#include "store/sqlite/database.h"

namespace inquest {

// Returns the block's id.
std::int64_t insert_block(Database& database, Seconds unit, Seconds start, std::string_view host, const Rows& rows);

// Adds a stored block to `target`. One that fails its checksum is a DamagedStore.
void merge_stored_block(const Database& database, Rows& target, std::string_view data, std::string_view host = {},
                        std::span<const Filter> filters = {});

// Sums the unrolled blocks of `unit` that start before `before` into blocks of the next unit.
void roll_up(Database& database, Seconds unit, Seconds before);

}  // namespace inquest
