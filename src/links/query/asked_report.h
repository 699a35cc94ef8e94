// A link's report as a query asks for it.
#pragma once

#include "links/query/link_report.h"

namespace inquest {

// For the query's range, in steps that are cut by the reader's clocks.
LinkReport asked_report(const LinkInput& input, const Query& query, const LinkConfig& link, LinkSeconds seconds);

// The range without the latest seconds of a large fleet, which its hub is about to join. Each reader would otherwise
// join them for itself.
TimeRange without_unjoined(const History& history, const Network& network, TimeRange range, Seconds now);

// Answers for that part of the query's range, and says so.
Table answer_for_joined(const QueryInput& input, Table (*answer)(const QueryInput&));

// Refuses a condition that no entry could match, and notes one that none does.
void check_entry_filters(Table& table, const QueryInput& input, const LinkReport& report);

}  // namespace inquest
