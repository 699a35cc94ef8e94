#include "core/time_windows.h"

#include <algorithm>

namespace inquest {

std::vector<TimeRange> windows_over(std::vector<TimeRange> moments) {
    constexpr std::size_t kMostWindows = 16;
    std::ranges::sort(moments, {}, &TimeRange::since);
    for (Seconds apart = 0;; apart = 2 * apart + 1) {
        std::vector<TimeRange> windows;
        for (const auto moment : moments) {
            if (!windows.empty() && moment.since < windows.back().until + apart) {
                windows.back().until = std::max(windows.back().until, moment.until);
            } else {
                windows.push_back(moment);
            }
        }
        if (windows.size() <= kMostWindows) {
            return windows;
        }
    }
}

}  // namespace inquest
