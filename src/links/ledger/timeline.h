#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace inquest::ledger {

// A set of seconds.
class TimeSet {
public:
    void add(TimeRange range);

    // The runs that lie within `range`, cut to it and in order; and what they leave of it.
    std::vector<TimeRange> within(TimeRange range) const;
    std::vector<TimeRange> holes(TimeRange range) const;
    Seconds seconds_in(TimeRange range) const;
    bool covers(TimeRange range) const { return seconds_in(range) == range.length(); }

private:
    std::map<Seconds, Seconds> since_by_until_;
};

using TimesByHost = std::map<std::string, TimeSet, std::less<>>;

struct Segment {
    TimeRange range;
    std::string poller;  // The one host whose count of the switch is used. Empty if none has all of it.

    bool operator==(const Segment&) const = default;
};

// Each segment costs a few scans, so only the longest runs and holes get their own.
constexpr std::size_t kMaxSwitchRuns = 48;
constexpr std::size_t kMaxAgentHoles = 12;

// Cuts `range`, at multiples of `unit`, wherever the switch's poller changes or an agent comes or goes, and at
// `more_cuts`.
// Counts of the switch from `settled` on are not used, because agents have not yet reported that time.
std::vector<Segment> segments_of(TimeRange range, Seconds unit, Seconds settled, const TimesByHost& pollers,
                                 const TimesByHost& agents, const std::vector<Seconds>& more_cuts = {});

}  // namespace inquest::ledger
