// Reads the intervals of a link's ledger that a hub has stored. docs/method/fleet.md explains when they are used.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "links/query/ledger_format.h"

namespace inquest {

struct StoredInterval {
    Seconds unit = 1;
    LedgerHead head;
    bool is_current = false;
};

// Those of one unit that start in `range`, in order. The watch is about at least that range.
std::vector<StoredInterval> stored_intervals(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                                             TimeRange range, Seconds unit);

struct JoinedSlices {
    std::vector<Joined> slices;
    bool has_stored = false;
    Seconds awaited_seconds = 0;  // That had to be joined afresh, and that a hub has yet to store.
};

// Each slice of the watch's range: from stored intervals where that saves work, and for the rest from the agents' rows.
JoinedSlices joined_slices(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                           std::span<const ledger::Segment> segments);

}  // namespace inquest
