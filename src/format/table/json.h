#pragma once

#include <string>

#include "core/table.h"

namespace inquest {

// {"rows": [...], "gaps": [...], ...}, one row a line. It describes its own columns, so it can be read back.
std::string to_json(const Table& table);

Table table_from_json(std::string_view text);

// A JSON string, quotes included, for any bytes.
std::string json_string(std::string_view text);

}  // namespace inquest
