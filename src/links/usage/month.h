#pragma once

#include "core/query.h"

namespace inquest::usage {

// The month that the option `month` names, or else the one in which the query's range ends, by the reader's clocks. It
// ends no later than that range, and the option is used up.
TimeRange asked_month(Query& query);

// 2026-12-25, by the reader's clocks.
std::string local_date(Seconds time, const UtcOffsets& offsets);

}  // namespace inquest::usage
