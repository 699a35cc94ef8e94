#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace inquest {

// How far a reader's clocks are ahead of UTC in some range of time. A hub can cut that reader's days by it, in whatever
// zone the hub is, and without a database of zones. The default is UTC.
class UtcOffsets {
public:
    static UtcOffsets of_local_zone(TimeRange range);

    // "-05:00", or with each change "-05:00,2026-11-01T07:00:00Z/-06:00". Anything else is bad input.
    static UtcOffsets parse(std::string_view text);
    std::string text() const;

    Seconds at(Seconds time) const;

    // The step that holds `time`. Steps start when the reader's clocks show a multiple of `step`, so a day in which
    // they are changed has 23 or 25 hours.
    TimeRange step_around(Seconds time, Seconds step) const;

    // The longest step, counted in UTC, of which the reader's steps can be put together. It is `step` itself if the
    // zone makes no difference.
    Seconds common_step(Seconds step) const;

    // For history that cannot be cut inside an hour.
    UtcOffsets in_whole_hours() const;

    bool operator==(const UtcOffsets&) const = default;

private:
    Seconds first_ = 0;
    std::map<Seconds, Seconds> changes_;  // The offset from each time on.
};

}  // namespace inquest
