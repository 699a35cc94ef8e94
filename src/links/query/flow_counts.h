// What flow records say crossed a link, with each packet counted once.
#pragma once

#include "links/query/link_watch.h"

namespace inquest {

struct FlowKey {
    std::string source;  // This and `destination` are (other) where the collector had no room for them.
    std::string destination;
    std::string protocol;
    std::string port;
    bool is_carried = false;  // Its sites are among those that the link `carries`.

    auto operator<=>(const FlowKey&) const = default;
};

// In bytes of frames, as the switch counts them.
struct FlowCount {
    double bytes = 0;
    double variance = 0;

    // The part of `bytes` whose sampling rate nobody has stated, and which is therefore as the exporter counted it.
    double unrated_bytes = 0;
    double unrated_packets = 0;

    void add(const FlowCount& other, double share = 1);

    // The half-width of the 95% interval.
    double error_bytes() const;
};

using FlowCounts = std::map<FlowKey, FlowCount>;

// In successive parts of `range`.
std::vector<std::pair<TimeRange, FlowCounts>> flow_counts(const LinkInput& input, const LinkConfig& link,
                                                          const LinkWatch& watch, TimeRange range);

}  // namespace inquest
