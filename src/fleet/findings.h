#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind findings_query();

}  // namespace inquest
