#pragma once

#include "core/table.h"
#include "links/query/unwatched.h"

namespace inquest {

// The section `unwatched` of `explain`. A limit of 0 shows every pair.
Table unwatched_section(const UnwatchedPairs& unwatched, std::size_t limit);

}  // namespace inquest
