#pragma once

#include <optional>

#include "core/backfill.h"

namespace inquest {

// When a switch refreshes its cached counters.
//
// A refresh lies somewhere between two polls. At one poll a second that can put a second's bytes on the wrong side
// of a range's end, which is 1.7% of a minute. So the poller looks more often just when a refresh is due.
class RefreshInterval {
public:
    struct Moment {
        std::int64_t at_ns = 0;
        std::int64_t doubt_ns = 0;  // How far it may be off.
    };

    RefreshInterval(std::int64_t poll_ns, std::int64_t longest_refresh_ns);

    // The most likely time of a refresh that happened between two polls.
    Moment locate(Interval between);

    // There is nothing to time: the counters are live, next to idle, or were out of reach.
    void rest() { last_.reset(); }

    // When to look next after a poll at this time, if sooner than usual.
    std::optional<std::int64_t> next_look_ns(std::int64_t polled_ns) const;

private:
    // Returns whether the period that was known before has held.
    bool learn_period(Interval before, Interval now);
    std::int64_t beat_ns() const;

    std::int64_t poll_ns_;
    std::int64_t step_ns_;
    std::int64_t longest_refresh_ns_;

    std::optional<Interval> last_;
    std::int64_t last_at_ns_ = 0;
    std::int64_t period_ns_ = 0;  // The mean of `periods_`.
    std::int64_t period_doubt_ns_ = 0;
    std::int64_t periods_ = 0;
};

}  // namespace inquest
