#pragma once

#include "core/query_kind.h"
#include "links/ledger/places.h"
#include "links/ledger/timeline.h"
#include "links/model/settings.h"

namespace inquest {

struct LinkInput {
    const History& history;
    const Network& network;
    Seconds now;
};

inline LinkInput link_input(const QueryInput& input) {
    return {input.history, input.config.get<Network>(), input.query.now};
}

// A host's clock against the hub's.
struct HostClock {
    double ahead_seconds = 0;
    double doubt_seconds = 0;  // The measurement's error, and how much the skew varied in the range.
    Seconds shift = 0;         // By which its history is moved to make up for it.
};

// Who watched a link, and when. All times are the hub's.
struct LinkWatch {
    TimeRange range;      // Widened where the history is coarser than was asked.
    Seconds step = 0;     // Likewise.
    Seconds unit = 1;     // Of the coarsest history in the range.
    Seconds settled = 0;  // Every living agent has reported the time before this.

    ledger::Names sites;
    ledger::Places places;
    std::vector<Coverage> coverage;
    ledger::TimesByHost agents;  // Of the link's sites, or of no known site.
    ledger::TimeSet any_agent;
    std::map<std::string, HostClock, std::less<>> clocks;
};

LinkWatch watch_of(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step);

std::vector<Gap> agent_gaps(const LinkWatch& watch, Seconds now);

}  // namespace inquest
