// The detectors on a series that a user brings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "alerting/detect/baseline.h"
#include "alerting/detect/finding.h"

namespace inquest {

struct Series {
    struct Point {
        Seconds time;
        double value;

        bool operator==(const Point&) const = default;
    };

    std::string name;
    std::vector<Point> points;
};

constexpr std::size_t kMaxSeries = 10'000;

struct SeriesFile {
    std::vector<Series> series;
    std::vector<std::string> warnings;
};

struct SeriesVerdict {
    std::vector<Finding> findings;           // In the order of their detection.
    std::optional<Seconds> undecided_since;  // Of a notice that was still waiting at the series' end.
};

// A notice waits while it may be the start of a shift, whose paging alert then replaces it.
SeriesVerdict find_in_series(const Series& series, const BaselineRule& rule = {});

}  // namespace inquest
