#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind compare_query();

}  // namespace inquest
