#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind why_query();

}  // namespace inquest
