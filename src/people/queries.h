#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind job_query();
QueryKind placement_query();
QueryKind search_query();

}  // namespace inquest
