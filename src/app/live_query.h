#pragma once

#include "app/command.h"
#include "query/queries.h"

namespace inquest {

// The query's command with --live, which prints each second as it ends until it is interrupted.
Command with_live_option(Command command, const QueryKind& kind);

}  // namespace inquest
