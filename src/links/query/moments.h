// How full a link was in each second, without the cost of a ledger for each.
#pragma once

#include "links/query/link_report.h"

namespace inquest {

struct Moment {
    TimeRange range;
    std::optional<double> use;
    bool is_full = false;
};

// From the switch's counts, and from the plain sum of one end's agents where that equals the ledger's.
// None if neither tells, or if the history has no seconds or too many.
std::vector<Moment> seconds_of(const LinkInput& input, const LinkConfig& link, const LinkReport& report,
                               const LinkPeriod& total);

}  // namespace inquest
