#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind sla_query();

// `sla --by server`: the servers by headroom, for whoever places the next volume.
Table rank_servers(const QueryInput& input);

}  // namespace inquest
