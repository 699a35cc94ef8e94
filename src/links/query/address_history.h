#pragma once

#include "links/query/link_watch.h"

namespace inquest {

// Who had which address at each time of the watch's range. A silent host keeps those that it reported last, until
// another reports them. One that has retired has none, unless it has only lapsed.
ledger::Places places_over_time(const LinkInput& input, const LinkWatch& watch);

}  // namespace inquest
