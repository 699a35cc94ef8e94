// A link's report as a query asks for it.
#pragma once

#include "links/query/link_report.h"

namespace inquest {

// For the query's range, in steps that are cut by the reader's clocks.
LinkReport asked_report(const LinkInput& input, const Query& query, const LinkConfig& link, LinkSeconds seconds);

// Refuses a condition that no entry could match, and notes one that none does.
void check_entry_filters(Table& table, const QueryInput& input, const LinkReport& report);

}  // namespace inquest
