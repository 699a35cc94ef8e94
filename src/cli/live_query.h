#pragma once

#include "cli/command.h"
#include "core/query_kind.h"

namespace inquest {

// An agent's second reaches the hub after its tick, its write and its push.
constexpr Seconds kHubDelay = 4;

// The query's command with --live, which prints each second as it ends until it is interrupted.
Command with_live_option(Command command, const QueryKind& kind);

}  // namespace inquest
