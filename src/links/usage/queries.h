#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind usage_query();
QueryKind forecast_query();

}  // namespace inquest
