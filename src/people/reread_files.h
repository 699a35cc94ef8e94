#pragma once

#include "core/query_kind.h"
#include "people/site_map.h"

namespace inquest {

// The sections `directories` and `files`: what a site read from another more often than once, and what a copy would
// save.
void add_reread_files(Table& table, const QueryInput& input, const SiteMap& sites);

}  // namespace inquest
