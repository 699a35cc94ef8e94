// Joins a link's two ends from the agents' own rows.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "links/query/joined.h"
#include "links/query/link_watch.h"

namespace inquest {

// Where the watch's range is cut, whatever its step. Each segment has one poller of the switch, or none.
std::vector<ledger::Segment> segments_in(const LinkWatch& watch, const ledger::TimesByHost& pollers);

// The parts of the segments that lie in `range`, cut at each step.
std::vector<TimeRange> slices_of(std::span<const ledger::Segment> segments, TimeRange range, Seconds step);

// Gives `take` each slice of `range`, in order. What is too large to join at once is joined in parts, and `take` is
// told so.
void join_afresh(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                 std::span<const ledger::Segment> segments, TimeRange range,
                 const std::function<void(Joined slice, bool is_large)>& take);

}  // namespace inquest
