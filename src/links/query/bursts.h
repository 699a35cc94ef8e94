#pragma once

#include "links/query/step_sums.h"
#include "links/query/trouble.h"

namespace inquest {

struct Bursts {
    StepList steps;  // None if bursts are not shown to be the reason for any loss.
    std::optional<Cause> cause;
};

// Of the `lossy` steps, those in which the largest burster's peaks reached the capacity. `around` includes them, and
// the steps that they are compared with. Only those that were `asked` choose the burster.
Bursts find_bursts(const LinkSeries& series, const ledger::Names& classes, double capacity, const StepList& lossy,
                   const StepList& around, TimeRange asked);

}  // namespace inquest
