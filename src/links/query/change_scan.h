// Reads something that hosts seldom change: in long steps, and in shorter ones only where one of them did.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"

namespace inquest {

template <class State>
struct HostStates {
    TimeRange range;
    std::map<std::string, State, std::less<>> by_host;
};

// `read(range, step)` returns the steps in order. A `State` says whether it `is_steady()` within its step, and whether
// it `continues(earlier)`. No step is shorter than `unit`.
template <class State, class Read>
std::vector<HostStates<State>> scan_for_changes(TimeRange range, Seconds unit, const Read& read) {
    constexpr Seconds kMostSteps = 300;
    constexpr std::size_t kMostRescans = 32;
    Seconds step = unit;
    while (step < kHour && range.length() / step > kMostSteps) {
        step = round_up(step < kMinute ? kMinute : kHour, unit);
    }
    std::vector<HostStates<State>> steps = read(range, step);
    while (step > unit && !steps.empty()) {
        step = step > kMinute ? round_up(kMinute, unit) : unit;
        // At the ends, no neighbour would show a change.
        std::set<std::size_t> doubtful{0, steps.size() - 1};
        std::map<std::string_view, std::size_t> last_seen;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            for (const auto& [host, state] : steps[i].by_host) {
                auto& last = last_seen.try_emplace(host, i).first->second;
                if (doubtful.size() < kMostRescans &&
                    (!state.is_steady() || !state.continues(steps[last].by_host.at(host)))) {
                    doubtful.insert({last, i});
                }
                last = i;
            }
        }
        std::vector<HostStates<State>> finer;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            if (doubtful.contains(i) && steps[i].range.length() <= 60 * step) {
                std::ranges::move(read(steps[i].range, step), std::back_inserter(finer));
            } else {
                finer.push_back(std::move(steps[i]));
            }
        }
        steps = std::move(finer);
    }
    return steps;
}

}  // namespace inquest
