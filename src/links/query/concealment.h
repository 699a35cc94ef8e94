#pragma once

#include "links/query/link_report.h"

namespace inquest {

// Leaves the same totals, with all that is outside the limit as (others).
void conceal(LinkReport& report, const Limit& limit, const Config& config);

}  // namespace inquest
