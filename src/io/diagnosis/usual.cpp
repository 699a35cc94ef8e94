#include "io/diagnosis/usual.h"

#include <algorithm>

namespace inquest::io {

// Trouble may fill most of a short history, so that takes the lower quartile. In a long one that would be the night.
Level usual_among(std::vector<Level> levels) {
    constexpr double kLongHistory = 3 * kHour;
    std::ranges::sort(levels, {}, &Level::mean_ns);
    double all = 0;
    for (const auto& level : levels) {
        all += level.seconds;
    }
    double below = all * (all < kLongHistory ? 0.25 : 0.5);
    const auto found = std::ranges::find_if(levels, [&](const Level& level) { return (below -= level.seconds) <= 0; });
    Level usual = found == levels.end() ? levels.back() : *found;
    usual.seconds = all;
    return usual;
}

}  // namespace inquest::io
