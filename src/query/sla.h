#pragma once

#include "query/queries.h"

namespace inquest {

QueryKind sla_query();

// `sla --by server`: the servers by headroom, for whoever places the next volume.
Table rank_servers(const QueryInput& input);

}  // namespace inquest
