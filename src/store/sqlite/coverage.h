#pragma once

#include "core/frame.h"
#include "store/sqlite/database.h"

namespace inquest {

// Not a source: time that a host has sent again since the store was damaged, and that is no gap any more.
constexpr std::string_view kRepairedSource = "(mended)";

void extend_coverage(Database& database, std::string_view host, const Coverage& interval, Seconds resolution);

// Makes queries read all that was watched in the range in steps of `resolution`.
void coarsen_coverage(Database& database, TimeRange range, Seconds resolution);

// As History::coverage.
std::vector<Coverage> read_coverage(Database& database, TimeRange range);

}  // namespace inquest
