#pragma once

#include "app/command.h"
#include "query/queries.h"

namespace inquest {

Command query_command(const QueryKind& kind);

// The query that a command line asks at the time `now`.
Query query_from(const QueryKind& kind, const Arguments& arguments, Seconds now);

// The store of --data, with the rules of --config.
Answers answers_from(const Arguments& arguments);

}  // namespace inquest
