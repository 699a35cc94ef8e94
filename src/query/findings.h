#pragma once

#include "query/queries.h"

namespace inquest {

QueryKind findings_query();

}  // namespace inquest
