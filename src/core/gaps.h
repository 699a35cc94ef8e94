#pragma once

#include <string>
#include <vector>

#include "core/frame.h"

namespace inquest {

// Time for which an answer lacks a source's data, or holds it only in part.
struct Gap {
    std::string host;
    std::string source;
    TimeRange range;
    std::string reason;

    bool operator==(const Gap&) const = default;
};

// The gaps of `source` (a glob) in a range, for each host that is known to have it. If none has, the whole range.
// The last moments before `now` are no gap while their frames may still be on their way.
std::vector<Gap> find_gaps(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range,
                           Seconds now);

// Joins intervals that touch and say the same, and keeps those that History::coverage returns, in a fixed order.
std::vector<Coverage> coverage_around(std::vector<Coverage> all, TimeRange range);

// For how many seconds of the range at least one host vouches for `source`. Rates divide by this.
Seconds watched_seconds(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range);

}  // namespace inquest
