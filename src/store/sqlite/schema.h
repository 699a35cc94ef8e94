#pragma once

#include "store/sqlite/database.h"

namespace inquest {

inline std::string store_path(const std::string& folder) {
    return folder + "/history.db";
}

// Makes the tables of a new store. One of a later release is refused.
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

// Small facts about the store as a whole; absent ones are 0.
std::int64_t read_fact(Database& database, std::string_view name);
void write_fact(Database& database, std::string_view name, std::int64_t value);

// The time before which blocks of this unit have been deleted.
std::string horizon_fact(std::int64_t unit);

}  // namespace inquest
