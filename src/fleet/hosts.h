#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind hosts_query();

}  // namespace inquest
