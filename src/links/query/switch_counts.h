// What the switches counted of a link, over all its members.
#pragma once

#include "links/query/link_watch.h"

namespace inquest {

struct MemberCount {
    std::uint64_t bytes = 0;
    std::uint64_t discards = 0;
    double bits_per_second = 0;    // The speed that the switch states, or 0.
    std::uint64_t peak_bytes = 0;  // Of one second, or 0.
};

// Of one slice.
struct SwitchCount {
    std::vector<MemberCount> members;
    std::uint64_t first_edge_bytes = 0;
    std::uint64_t last_edge_bytes = 0;

    std::uint64_t bytes() const;
};

using SwitchCounts = std::map<Seconds, SwitchCount>;  // By the slice's start.

// The time in which a host has counted every member.
ledger::TimesByHost pollers_of(const LinkWatch& watch, const LinkConfig& link);

void read_switches(SwitchCounts& counts, const History& history, const LinkConfig& link, const ledger::Segment& segment,
                   Seconds step);

struct Capacities {
    std::optional<double> link;
    std::vector<std::optional<double>> members;
};

// As configured, or else as the switches state them.
Capacities capacities_of(const LinkConfig& link, const SwitchCounts& counts);

// The time in which no poller counted a member, but for the last moments, whose counts are still to come.
std::vector<Gap> switch_gaps(const LinkWatch& watch, const LinkConfig& link, const Network& network, Seconds now);

}  // namespace inquest
