// Joins an interval of every link at once, and stores the result.
#pragma once

#include <span>

#include "links/query/link_watch.h"

namespace inquest {

// Of the whole fleet in `range`, summed as one interval. They say what a join costs.
std::size_t fleet_rows_in(const History& history, TimeRange range);

// With fewer rows, joining afresh costs about what reading a stored second would.
bool are_seconds_worth_storing(std::size_t fleet_rows, const Network& network);

// Stores each second or minute of the range, or the one hour that it is, unless all of them are current. Where agents
// send minutes, those stand in for seconds. Returns the fleet's rows in one interval, or 0 if it read none.
std::size_t summarize(Store& store, const Network& network, std::span<const LinkConfig> links, TimeRange range,
                      Seconds unit, Seconds now);

}  // namespace inquest
