// Findings about a link's rates, from one step of its ledger at a time.
#pragma once

#include "alerting/rules.h"
#include "links/query/link_load.h"

namespace inquest {

// The link's own rate, and those of its users and services.
void judge_rates(Round& round, const LinkConfig& link, const LinkLoad& load);

// The share of it that no agent explains, in steps of this length.
constexpr Seconds kBalanceStep = 30;
void judge_balance(Round& round, const LinkConfig& link, const LinkLoad& load);

}  // namespace inquest
