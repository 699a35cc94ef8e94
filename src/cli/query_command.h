#pragma once

#include "cli/command.h"
#include "core/query_kind.h"

namespace inquest {

Command query_command(const QueryKind& kind);

// Whether the user means a hub's history, and not a store on this host.
bool means_hub(const Arguments& arguments, const Config& config);

// The query that a command line asks at the time `now`.
Query query_from(const QueryKind& kind, const Arguments& arguments, Seconds now);

// The hub of --hub, or the store of --data with the rules of --config. Without either: the default store if this user
// can read it, else the hub of [hub] url.
Answers answers_from(const Arguments& arguments);

}  // namespace inquest
