#pragma once

#include "core/query_kind.h"

namespace inquest {

// `on_link` answers `who --link`.
QueryKind who_query(Table (*on_link)(const QueryInput&));
QueryKind interfaces_query();

}  // namespace inquest
