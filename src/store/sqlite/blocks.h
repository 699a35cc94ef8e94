// Blocks are only ever added and deleted. Each one of seconds or minutes is listed in `unrolled` until it has been
// summed into a coarser one, so the total of any hour is its hour blocks plus its unrolled finer ones.
#pragma once

#include "core/catalog.h"
#include "core/delivery.h"
#include "store/sqlite/database.h"

namespace inquest {

// Whose blocks they are. Roll-ups keep runs apart.
struct BlockOwner {
    std::string host;
    std::int64_t run = 0;  // 0 for what came without one.

    static BlockOwner of(const std::string& host, const Origin& origin);

    auto operator<=>(const BlockOwner&) const = default;
};

// The number that stands for a run in the tables.
std::int64_t run_key(const Origin& origin);

// Stores the rows and the coverage. Returns the ids of the blocks.
TimeRange insert_frame(Database& database, const BlockOwner& owner, const Frame& frame);

// Adds a stored block to `target`. One that fails its checksum is a DamagedStore.
void merge_stored_block(const Database& database, Rows& target, std::string_view data, std::string_view host = {},
                        std::span<const Filter> filters = {});

// All of one owner's rows in an interval, from the coarsest units that fit into it.
Frame sum_blocks(Database& database, const Catalog& catalog, const BlockOwner& owner, TimeRange interval);

// Sums some of the unrolled blocks of `unit` into blocks of the next unit. Returns false if no minute or hour that
// lies wholly in the range has any.
bool roll_up_some(Database& database, const Catalog& catalog, Seconds unit, TimeRange range);

// They must have been rolled up.
void delete_blocks(Database& database, const Catalog& catalog, Seconds unit, TimeRange range);

}  // namespace inquest
