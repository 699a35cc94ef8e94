#pragma once

#include "links/query/link_report.h"

namespace inquest {

// The entries of two periods, as far as their rates can be compared. A host that nobody watched before has not
// "started", and one that fell silent has not "stopped".
struct Comparison {
    struct Side {
        // Those of a host that was watched for a part of the time are raised to all of it.
        Rows entries{ledger::entries()};
        Seconds seconds = 0;
    };

    Side before;
    Side after;
    Rows left_out{ledger::entries()};
};

// Neither report has a step.
Comparison compare(const LinkReport& before, const LinkReport& after);

}  // namespace inquest
