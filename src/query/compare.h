#pragma once

#include "query/queries.h"

namespace inquest {

QueryKind compare_query();

}  // namespace inquest
