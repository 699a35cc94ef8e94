#pragma once

#include "store/sqlite/database.h"

namespace inquest {

inline std::string store_path(const std::string& folder) {
    return folder + "/history.db";
}

// Makes the tables of a new store. One of a later release is refused.
void prepare_for_writing(Database& database);
void check_format(Database& database);

// Small facts about the store as a whole; absent ones are 0.
std::int64_t read_fact(Database& database, std::string_view name);
void write_fact(Database& database, std::string_view name, std::int64_t value);

// The time before which blocks of this unit have been deleted.
std::string horizon_fact(std::int64_t unit);

}  // namespace inquest
