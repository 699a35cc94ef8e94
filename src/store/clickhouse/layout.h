// How datasets are laid out in blocks, beyond what the model says of them. Stored data depends on this.
#pragma once

#include "core/history.h"

namespace inquest::clickhouse {

// The keys that are the same throughout a block of this dataset, so that a filter on them skips whole blocks.
std::vector<std::string> lead_keys(const Dataset& dataset);

// The same counts by fewer keys, which are stored beside a dataset's own; or null.
const Dataset* digest_of(const Dataset& dataset);

// The digest if it has all the keys that the scan needs, else the scan's own dataset.
const Dataset& cheapest_for(const Scan& scan);

// A dataset or a digest, or null.
const Dataset* find_stored(std::string_view name);

}  // namespace inquest::clickhouse
