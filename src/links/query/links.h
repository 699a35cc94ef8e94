#pragma once

#include "core/query_kind.h"

namespace inquest {

QueryKind links_query();
QueryKind explain_query();

// `who --link NAME`.
Table who_on_link(const QueryInput& input);

}  // namespace inquest
