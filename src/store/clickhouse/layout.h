// A dataset's digest is stored as a dataset of its own.
#pragma once

#include "core/catalog.h"
#include "core/history.h"

namespace inquest::clickhouse {

// The digest if it has all the keys that the scan needs, else the scan's own dataset.
const Dataset& cheapest_for(const Scan& scan);

// A dataset or a digest, or null.
const Dataset* find_stored(const Catalog& catalog, std::string_view name);

}  // namespace inquest::clickhouse
