// Divides what no agent saw of a link among the pairs of addresses that flow records show.
#pragma once

#include "links/ledger/ledger.h"
#include "links/query/link_watch.h"

namespace inquest {

// In bytes of frames, as `unexplained_bytes` is.
struct UnwatchedPair {
    std::string source;
    std::string destination;
    std::string source_name;  // From [peers], or a host whose agent was not watching. Else empty.
    std::string destination_name;
    std::string protocol;
    std::string port;
    std::uint64_t bytes = 0;
    std::uint64_t error_bytes = 0;  // The half-width of the 95% interval, and whatever else is in doubt.

    const std::string& source_label() const { return source_name.empty() ? source : source_name; }
    const std::string& destination_label() const { return destination_name.empty() ? destination : destination_name; }
};

struct UnwatchedPairs {
    std::vector<UnwatchedPair> pairs;  // The largest first.
    std::uint64_t other_bytes = 0;     // Of records whose addresses the collector had no room for.
    std::uint64_t unseen_bytes = 0;    // That no record accounts for. With a switch, all add up to what is unexplained.
    std::uint64_t guessed_bytes = 0;   // What a guessed rate added to the pairs. It may be of flows without a record.
    std::vector<Gap> gaps;
    std::vector<std::string> notes;

    // Without what was guessed.
    std::uint64_t paired_bytes() const;

    // The two ends that moved most, over all their ports and by their names, if no error could make others the largest.
    std::optional<UnwatchedPair> surely_largest() const;
};

bool has_flow_records(const Network& network, const LinkWatch& watch);

// `balance` and `entries` are the link's over all the `segments`.
UnwatchedPairs unwatched_pairs(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch,
                               std::span<const ledger::Segment> segments, const ledger::Balance& balance,
                               const Rows& entries);

}  // namespace inquest
