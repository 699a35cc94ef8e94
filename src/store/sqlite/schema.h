#pragma once

#include "core/scanning.h"
#include "store/sqlite/database.h"

namespace inquest {

inline std::string store_path(const std::string& directory) {
    return directory + "/history.db";
}

// Makes the tables of a new store, or migrates an old one. One of a later release is refused.
void prepare_for_writing(Database& database);
void check_format(Database& database);

// As `check_format`, but a file that is too damaged to tell passes.
void refuse_other_format(Database& database);

// Makes the table's next id higher than `id`.
void raise_sequence(Database& database, std::string_view table, std::int64_t id);

constexpr std::string_view kStoreIdFact = "store_id";

// Before this time anything may have been lost to damage.
constexpr std::string_view kDamagedUntilFact = "damaged_until";
constexpr std::string_view kDamageProblem = "the store was damaged: counts of this time may be missing";

// Until this time, what an agent sends again repairs the gaps of damage.
constexpr std::string_view kRepairableUntilFact = "mendable_until";

// Not 0 while history of format 1 has no entries in the run log.
constexpr std::string_view kUnlistedFact = "unlisted";

// The blocks of hours up to this id are in `postings`.
constexpr std::string_view kIndexedFact = "indexed";

// A store of format 1 is migrated only by its writer.
inline bool is_migrated(Database& database) {
    return database.number("PRAGMA user_version") > 1;
}

// Small facts about the store as a whole; absent ones are 0.
std::int64_t read_fact(Database& database, std::string_view name);
void write_fact(Database& database, std::string_view name, std::int64_t value);
void raise_fact(Database& database, std::string_view name, std::int64_t value);

// Facts that each unit has.
constexpr std::string_view kHorizonFact = "horizon";  // Earlier time is read from the next unit.
constexpr std::string_view kDeletedFact = "deleted";  // No later block was deleted. A wrong clock parts the two.
constexpr std::string_view kCutFact = "cut";          // The horizon that max_size has forced.
constexpr std::string_view kBytesFact = "bytes";

std::string unit_fact(std::string_view name, Seconds unit);
Horizons read_horizons(Database& database, std::string_view name = kHorizonFact);

// What a block takes beside its data, in its table and its indexes.
constexpr std::int64_t kBlockOverheadBytes = 64;

// Sets each unit's kBytesFact from the blocks.
void count_block_bytes(Database& database);

}  // namespace inquest
