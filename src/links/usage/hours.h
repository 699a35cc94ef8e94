// Makes a link's usage hours from its ledger, and reads those that a hub has stored.
#pragma once

#include "base/range_set.h"
#include "links/usage/usage_hour.h"

namespace inquest::usage {

// Tells whether a stored hour was made from what the store and the configuration say now. Late rows come with coverage.
class Stamps {
public:
    // Make it before the rows are read that its stamps are to vouch for.
    Stamps(const History& history, const Network& network, const LinkConfig& link, TimeRange range);

    std::uint64_t of(Seconds hour) const;

    // The hours in which an agent or the link's switch has reported.
    const RangeSet& recorded() const { return recorded_; }

private:
    std::uint64_t settings_;
    Seconds first_hour_;
    std::vector<std::uint64_t> by_hour_;
    RangeSet recorded_;
};

// From the ledger, for a range that is widened to whole hours where history has no minutes. The input needs a config.
std::vector<Hour> make_hours(const LinkInput& input, const LinkConfig& link, TimeRange range, bool with_owners);

// The stored hours that start in the range, each in its slots if those are current.
std::map<Seconds, Hour> current_hours(const History& history, const LinkConfig& link, const Stamps& stamps,
                                      TimeRange range, bool with_owners);

struct Hours {
    std::vector<Hour> hours;  // In order. Those of which nothing is known are left out.
    TimeRange range;          // Widened where history is coarser than was asked.
};

// From those that are stored, and for the rest from the ledger.
Hours read_hours(const LinkInput& input, const LinkConfig& link, TimeRange range, bool with_owners);

}  // namespace inquest::usage
