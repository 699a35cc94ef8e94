#pragma once

#include "query/queries.h"

namespace inquest {

QueryKind why_query();

}  // namespace inquest
