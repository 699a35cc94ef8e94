#pragma once

#include "core/query_kind.h"
#include "core/retirement.h"
#include "links/ledger/places.h"
#include "links/ledger/slice.h"
#include "links/ledger/timeline.h"
#include "links/model/settings.h"
#include "links/query/hub_time.h"

namespace inquest {

struct LinkInput {
    const History& history;
    const Network& network;
    Seconds now;
};

inline LinkInput link_input(const QueryInput& input) {
    return {input.history, input.config.get<Network>(), input.query.now};
}

// Who watched a link, and when. All times are the hub's.
struct LinkWatch {
    TimeRange range;      // Widened where the history is coarser than was asked.
    TimeRange past;       // Its part that is not in the future.
    Seconds step = 0;     // Likewise.
    Seconds unit = 1;     // Of the coarsest history in the range.
    Seconds settled = 0;  // Every living agent has reported the time before this.

    ledger::Names sites;
    ledger::Places places;  // Over the whole range. `at` gives those of one time.
    std::vector<Coverage> coverage;
    ledger::TimesByHost agents;  // Of the link's sites, or of no known site. None was retired throughout.
    ledger::TimeSet any_agent;
    ledger::TimesByHost partial;  // In which an agent started or stopped.
    Retirements retirements;
    HubTime hub_time;
};

LinkWatch watch_of(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step);

std::vector<Gap> agent_gaps(const LinkWatch& watch, Seconds now);

// A host that has lapsed is a gap again where its address is in use: it has only lost its agent.
std::vector<Gap> lapsed_host_gaps(const LinkWatch& watch, std::span<const ledger::Slice> slices);

}  // namespace inquest
