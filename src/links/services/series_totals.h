#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "format/prometheus/exposition.h"

namespace inquest {

// Follows each series of a counter from scrape to scrape. Summing first would turn a series that ends into a reset.
class SeriesTotals {
public:
    struct Advances {
        std::vector<std::pair<const Sample*, std::uint64_t>> by_series;
        bool reset = false;  // A series fell, or leapt back: what it gained meanwhile is unknown.
    };

    // The first scrape only sets the marks. A series that appears later has begun at 0.
    // Those `left_out` only get their marks, from which they count if a new configuration takes them in.
    Advances advance(std::span<const Sample* const> samples, std::span<const Sample* const> left_out = {});

private:
    struct Mark {
        std::uint64_t value = 0;
        std::uint64_t scrape = 0;

        // For a while after a fall, which may turn out to have been a wrong reading.
        std::uint64_t peak = 0;
        std::uint64_t fell_at_scrape = 0;
        std::uint64_t counted_below_peak = 0;
        bool is_erratic = false;  // It fell again, as when several processes answer in turn.
    };

    // What the series has gained for certain. Sets `reset` if it may have gained more.
    std::uint64_t move_mark(Mark& mark, std::uint64_t value, bool& reset) const;

    void forget_oldest(std::size_t present);

    // Those that have vanished too: one that comes back with its old total has not moved it all again.
    std::unordered_map<std::string, Mark> marks_;
    std::uint64_t scrapes_ = 0;
};

}  // namespace inquest
