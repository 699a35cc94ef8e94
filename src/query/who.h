#pragma once

#include "query/queries.h"

namespace inquest {

QueryKind who_query();
QueryKind interfaces_query();

}  // namespace inquest
