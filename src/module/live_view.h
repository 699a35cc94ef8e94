#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/query.h"

namespace inquest {

// The two stretches of time that a live view looks at.
struct LiveClock {
    TimeRange recent;           // For rates.
    double recent_seconds = 0;  // Less than its length if watching began inside it.
    TimeRange whole;            // Since the view began, for totals.
    Seconds now = 0;
};

// One screen of `top`. Its table starts with the columns of `by`, has its most telling measure next, and carries
// the footer in its title.
struct LiveView {
    std::string name;

    // What regrouping goes through, in turn. The first is the default.
    std::vector<std::vector<std::string>> groupings;

    // Opening a row groups it by the first of these that is not yet decided.
    std::vector<std::vector<std::string>> drill_steps;

    // `query` has the user's grouping and conditions.
    std::function<Table(const Answers& answers, Query query, const LiveClock& clock)> load;
};

LiveView traffic_view(bool many_hosts);
LiveView storage_view();
LiveView link_view(const std::string& link);

}  // namespace inquest
