#pragma once

#include "core/query_kind.h"

namespace inquest {

// The histogram behind the percentiles of `nfs`. As a series, it is a heat map.
QueryKind latency_query();

}  // namespace inquest
