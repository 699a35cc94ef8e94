#pragma once

#include <string>

#include "core/table.h"

namespace inquest {

// A header and the rows, by RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string to_csv(const Table& table);

}  // namespace inquest
