// Tells whether a stored interval of a link's ledger was joined from what the store and the configuration say now.
// Nothing marks an interval as outdated, so no crash and no second hub can leave a wrong one in use.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "links/query/link_watch.h"

namespace inquest {

// Of all that the join reads of the configuration. It is the same on every hub that has the same sections.
std::uint64_t settings_stamp(const LinkConfig& link, const Network& network);

// What a join has read beyond the traffic of the link's own hosts.
struct Dependence {
    bool on_counters = false;
    bool on_all_hosts = false;  // A relay's clients may be anywhere.
};

// Late rows come with coverage, except those of a second in which an agent started or stopped, and those of services.
class DataStamps {
public:
    // For intervals of `unit` within `range`. Make it before the rows are read that its stamps are to vouch for.
    DataStamps(const History& history, const LinkWatch& watch, TimeRange range, Seconds unit);

    // It must have been called before `of` is given such a dependence.
    void read_counters();

    std::uint64_t of(TimeRange interval, Dependence dependence) const;

private:
    // A weighted sum of hashed times, which gives the stamp of any interval in one subtraction.
    class Timeline {
    public:
        void add(TimeRange range, std::uint64_t weight);
        void sum_up();
        std::uint64_t over(TimeRange interval) const { return before(interval.until) - before(interval.since); }

    private:
        std::uint64_t before(Seconds time) const;

        std::map<Seconds, std::pair<std::uint64_t, std::uint64_t>> sums_;  // From each time on: weight and offset.
    };

    void add_host(std::string_view host, TimeRange range, std::uint64_t weight);

    const History& history_;
    const LinkWatch& watch_;
    TimeRange range_;
    Seconds step_;
    Timeline own_hosts_;
    Timeline all_hosts_;
    Timeline counters_;
};

}  // namespace inquest
