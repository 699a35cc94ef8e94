#include "alerting/rises.h"

#include <algorithm>

namespace inquest {
namespace {

constexpr std::size_t kMostListed = 5;

// A rise counts if it is this much of one's own earlier load, and this much of everybody's.
constexpr double kLeastOwnRise = 0.5;
constexpr double kLeastShareOfAll = 0.05;

}  // namespace

TimeRange just_before(TimeRange during) {
    constexpr Seconds kLead = 3;
    return {during.since - kMinute - kLead, during.since - kLead};
}

std::vector<Rise> rises_between(Rates before, const Rates& during) {
    double all = 0;
    for (const auto& [who, rate] : during) {
        all += rate;
    }
    std::vector<Rise> rises;
    for (const auto& [who, rate] : during) {
        const double rise = rate - before[who];
        if (rise > kLeastOwnRise * before[who] && rise > kLeastShareOfAll * all) {
            rises.push_back({who, before[who], rate, rise / all});
        }
    }
    std::stable_sort(rises.begin(), rises.end(), [](const Rise& a, const Rise& b) { return a.share > b.share; });
    rises.resize(std::min(rises.size(), kMostListed));
    return rises;
}

}  // namespace inquest
