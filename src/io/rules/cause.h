// Gives a finding about storage its cause, from the diagnosis, and keeps that up to date.
#pragma once

#include "alerting/rules.h"
#include "io/query/episodes.h"

namespace inquest {

struct Afflicted {
    std::string tenant;                    // Empty for all requests that `where` lets in.
    std::vector<Condition> where;          // Beyond the tenant.
    std::vector<std::string_view> states;  // The finding is about these alone. Empty for all but waits for locks.
};

// Diagnoses the finding's latest minutes, up to `until`. If that is news, the evidence is written anew: `opening`, then
// the cause and the neighbours. Without an opening, the episode's own sentence stands first.
// Returns the episode that the finding is about now.
std::optional<io::PlacedEpisode> follow_cause(Finding& finding, const Round& round, const Afflicted& afflicted,
                                              Seconds until, const std::string& opening = {});

// Adds the tenants whose load on the server rose, among `hosts`. The finding's own is no neighbour.
void add_neighbours(Finding& finding, const Round& round, const std::string& server, TimeRange during,
                    const std::vector<Condition>& hosts, std::string_view opening);

}  // namespace inquest
