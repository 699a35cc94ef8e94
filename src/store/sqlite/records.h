#pragma once

#include "core/history.h"
#include "store/sqlite/database.h"

namespace inquest {

std::vector<Record> read_records(Database& database, std::string_view collection, TimeRange range);
std::optional<Record> read_record(Database& database, std::string_view collection, std::string_view id);

// Unless a later revision is there.
void write_record(Database& database, const Record& record);

}  // namespace inquest
