// Who else uses a server, by what they cost it.
#pragma once

#include "core/query_kind.h"
#include "io/query/moments.h"

namespace inquest::io {

// The tenants of the place's server, the costliest first.
Table neighbours_of(const QueryInput& input, const Place& place, TimeRange range);

struct LoadRise {
    std::string tenant;
    std::string host;
    double before_iops = 0;
    double iops = 0;
    double before_bits_per_second = 0;
    double bits_per_second = 0;

    // "10 to 3.00k IOps, 328 kbit/s to 98.3 Mbit/s".
    std::string figures() const;
};

// Whose load on a server was higher at the start of `during` than in the minute before, among the hosts that `hosts`
// lets in. The costliest rise comes first.
std::vector<LoadRise> load_rises(const History& history, const Config& config, const std::string& server,
                                 TimeRange during, const std::vector<Condition>& hosts);

// The hosts whose load can bring that state about at a place.
std::vector<Condition> hosts_that_may_cause(const Place& place, std::string_view state);

// Whether load can bring that state about.
bool may_come_from_load(std::string_view state);

}  // namespace inquest::io
