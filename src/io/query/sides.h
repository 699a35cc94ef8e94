// The two sides of a comparison, and what of each was watched.
#pragma once

#include <set>

#include "core/query_kind.h"

namespace inquest {

struct Side {
    TimeRange range;
    std::vector<Condition> where;
    std::vector<std::string> hosts_left_out;

    std::vector<Condition> conditions() const {
        auto all = where;
        for (const auto& host : hosts_left_out) {
            all.push_back({std::string(kHostKey), host, true});
        }
        return all;
    }
};

// Only of the hosts that the conditions leave in.
std::vector<Coverage> side_coverage(const History& history, const Side& side);

// From the first watched second to the last.
TimeRange watched_part(const History& history, const Side& side);

// Of two periods: leaves out the hosts with requests that were watched for less than half of one. Returns them.
std::vector<std::string> leave_out_unwatched_hosts(const QueryInput& input, Side& first, Side& second);

// The starts of the steps in which some of the side's load was not watched, while the rest was. None if that is most.
std::set<Seconds> half_watched_steps(const QueryInput& input, const Side& side, TimeRange range, Seconds step);

}  // namespace inquest
