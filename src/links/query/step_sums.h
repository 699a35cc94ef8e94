// Sums over some of a series' steps and streams.
#pragma once

#include <algorithm>

#include "links/query/link_series.h"

namespace inquest {

using StepList = std::vector<std::size_t>;  // In order.

StepList steps_where(const StepList& steps, auto holds) {
    StepList chosen;
    std::ranges::copy_if(steps, std::back_inserter(chosen), holds);
    return chosen;
}

inline bool has_step(const StepList& steps, std::size_t step) {
    return std::ranges::binary_search(steps, step);
}

inline Amounts sum_over(const std::vector<Amounts>& amounts, const StepList& steps) {
    Amounts sum;
    for (const auto step : steps) {
        sum += amounts[step];
    }
    return sum;
}

inline double total_over(const LinkSeries& series, const StepList& steps, double LinkStepFacts::* what) {
    double total = 0;
    for (const auto step : steps) {
        total += series.steps[step].*what;
    }
    return total;
}

inline double seconds_in(const LinkSeries& series, const StepList& steps) {
    return total_over(series, steps, &LinkStepFacts::seconds);
}

// For each step, the sum of the streams that `takes` chooses.
std::vector<Amounts> streams_where(const LinkSeries& series, auto takes) {
    std::vector<Amounts> sums(series.steps.size());
    for (const auto& stream : series.streams) {
        if (takes(stream)) {
            for (std::size_t step = 0; step < sums.size(); ++step) {
                sums[step] += stream.steps[step];
            }
        }
    }
    return sums;
}

// No classes stand for all.
inline bool is_within(const Stream& stream, const ledger::Names& classes) {
    return classes.empty() || classes.contains(stream.traffic_class);
}

}  // namespace inquest
