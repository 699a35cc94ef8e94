// Where a link's demand is heading. docs/method/forecast.md gives the method.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/clock.h"

namespace inquest::usage {

// So many days with a rate are needed, over at least as long a time.
constexpr std::size_t kLeastDays = 28;

// No date is given beyond this.
constexpr Seconds kFarthestForecast = 5 * 365 * kDay;

struct Trend {
    // When the level reaches the capacity. `latest` is unknown if it may never do so.
    struct Crossing {
        Seconds likely = 0;
        Seconds earliest = 0;
        std::optional<Seconds> latest;
    };

    double level = 0;             // The 95th percentile of a week's rates, now.
    double growth_per_month = 0;  // A share of the level.
    bool is_rising = false;       // Beyond doubt.
    bool is_shrinking = false;
    bool is_unsettled = false;    // Its last step may yet be undone.
    std::optional<Seconds> bend;  // It grew otherwise before, so only the time from here on counts.
    std::vector<Seconds> steps;   // Sudden changes of the level, which are no growth.
    std::optional<Crossing> crossing;
};

// `rates` are those of single hours, by their starts. Nothing if they cover too few days.
std::optional<Trend> trend_of(std::map<Seconds, double> rates, std::optional<double> capacity, Seconds now);

}  // namespace inquest::usage
