#pragma once

#include <memory>

#include "core/limit.h"
#include "core/query_kind.h"
#include "core/retirement.h"
#include "links/ledger/places.h"
#include "links/ledger/slice.h"
#include "links/ledger/timeline.h"
#include "links/model/settings.h"
#include "links/query/detail.h"
#include "links/query/hub_time.h"

namespace inquest {

// What all links' watches of a range have in common.
struct FleetWatches;
std::shared_ptr<FleetWatches> make_fleet_watches();

// For one question, or one round of the rules.
struct LinkInput {
    const History& history;
    const Network& network;
    Seconds now;
    Detail detail = Detail::of_flows();

    // One join of a whole range pairs more bytes than the joins of its parts, so a question that costs less gets that.
    std::uint64_t least_rows_for_stored = 50'000;

    std::shared_ptr<FleetWatches> watches = make_fleet_watches();

    // Only for a query. The ledger needs everybody's rows, so a reader's limit applies to the report.
    const Config* config = nullptr;
    const Limit* limit = nullptr;

    LinkInput with(Detail other) const {
        return {history, network, now, std::move(other), least_rows_for_stored, watches, config, limit};
    }
};

inline LinkInput link_input(const QueryInput& input, Detail detail) {
    return {.history = whole_of(input.history),
            .network = input.config.get<Network>(),
            .now = input.query.now,
            .detail = std::move(detail),
            .config = &input.config,
            .limit = input.history.limit()};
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
    ledger::TimesByHost partial;    // In which an agent started or stopped.
    ledger::TimeSet noted_partial;  // Those of them that an agent has said so of.
    Retirements retirements;
    HubTime hub_time;
};

LinkWatch watch_of(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step);

std::vector<Gap> agent_gaps(const LinkWatch& watch, Seconds now);

// A host that has lapsed is a gap again where its address is in use: it has only lost its agent.
std::vector<Gap> lapsed_host_gaps(const LinkWatch& watch, const ledger::Names& silent_senders);

}  // namespace inquest
