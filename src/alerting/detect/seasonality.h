#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"

namespace inquest {

// The lowest and highest level of each half hour of the last week: what a nightly backup or a working day looks like.
class Seasonality {
public:
    void note(Seconds time, double level);

    // The highest (or lowest) level that two earlier days reached at about this time. One day is an incident.
    std::optional<double> seasonal_extreme(Seconds time, bool highest) const;

    void save(std::string& out) const;
    void load(ByteReader& in);

private:
    struct Extent {
        float low = 1;
        float high = 0;  // Below `low` while there has been no sample.
    };

    struct Day {
        Seconds start = 0;
        std::array<Extent, 48> half_hours;
    };

    const Extent* extent_at(Seconds time) const;

    std::vector<Day> days_;
};

}  // namespace inquest
