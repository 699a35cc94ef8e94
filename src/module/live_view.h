#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/query.h"

namespace inquest {

// The two intervals that a live view looks at.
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

// 0 if the cell is unknown.
double number_at(const Table& table, std::size_t row, std::string_view column);

Table ask(const Answers& answers, Query query, std::string command, TimeRange range);

struct RateAndTotal {
    std::string measure;
    std::string rate_name;
};

// Each key of the whole time that `command` gives, with its recent rates and then its totals.
Table rates_and_totals(const Answers& answers, const std::string& command, const Query& query, const LiveClock& clock,
                       const std::vector<RateAndTotal>& measures);

}  // namespace inquest
