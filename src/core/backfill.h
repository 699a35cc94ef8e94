// For sources that learn of bytes only after the seconds in which they moved.
#pragma once

#include <functional>
#include <mutex>

#include "core/frame.h"

namespace inquest {

// [since_ns, until_ns) of the wall clock.
struct Interval {
    std::int64_t since_ns = 0;
    std::int64_t until_ns = 0;

    std::int64_t length_ns() const { return until_ns - since_ns; }

    // The seconds that it touches: at least one.
    TimeRange seconds() const;

    // The share of `amount` that falls into `part` if it is spread evenly. The shares of all seconds add up exactly.
    std::uint64_t share(std::uint64_t amount, TimeRange part) const;
};

// Carries rows and coverage from a source's own thread to the ticking one.
class Backfill {
public:
    // `write` fills the frames of the seconds concerned, through `frame_at`.
    void add(const std::function<void(Tick&)>& write);
    void cover(const std::string& source, TimeRange range, std::string_view problem = {});

    // Coverage goes into the tick's own frame, which is stored after the rows that it vouches for.
    void move_to(Tick& tick);

private:
    std::mutex mutex_;
    Tick rows_;
    Frame coverage_;
};

}  // namespace inquest
