// Work on many small files is slow on storage that is not: each file costs round trips, one after another.
#pragma once

#include "core/query_kind.h"
#include "io/query/moments.h"

namespace inquest::io {

// If that is where these requests' time went: adds the section `folders`, and gives sentences that say so.
std::string add_round_trips(Table& table, const QueryInput& input, const std::vector<Condition>& where,
                            TimeRange range);

}  // namespace inquest::io
