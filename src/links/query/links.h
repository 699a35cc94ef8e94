#pragma once

#include "links/query/link_report.h"

namespace inquest {

QueryKind links_query();
QueryKind explain_query();

// What `explain` prints of a report.
Table explanation(const QueryInput& input, const LinkConfig& link, const LinkReport& report);

// `who --link NAME`.
Table who_on_link(const QueryInput& input);

}  // namespace inquest
