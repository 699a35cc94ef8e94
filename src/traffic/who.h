#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind who_query();
QueryKind interfaces_query();

}  // namespace inquest
