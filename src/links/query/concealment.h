#pragma once

#include "links/query/link_report.h"

namespace inquest {

// Leaves the same totals, with all that is outside the limit as (others).
void conceal(LinkReport& report, const Limit& limit, const Config& config);

// An agent's reason may name a program or quote a log, and a service may be named after another team's program.
void conceal_reasons(std::vector<Gap>& gaps);

}  // namespace inquest
