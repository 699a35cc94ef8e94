#pragma once

#include "query/queries.h"

namespace inquest {

QueryKind hosts_query();

}  // namespace inquest
