// On which hosts each value of an indexed key occurs, day by day. It is made from the blocks of hours, which hold all
// that has been rolled up.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/catalog.h"
#include "core/history.h"
#include "store/sqlite/database.h"

namespace inquest {

// Lists some of the blocks that are not listed yet. Returns false if there were none.
bool index_some(Database& database, const Catalog& catalog);

struct HostsInRange {
    TimeRange range;
    std::optional<std::set<std::string>> hosts;  // Unknown: any.
};

// Cuts the range at hours, into parts that each say which hosts' blocks can have rows that pass the scan's filters.
std::vector<HostsInRange> hosts_to_read(Database& database, const Scan& scan, TimeRange range);

}  // namespace inquest
