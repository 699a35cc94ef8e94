// The detectors on a series that a user brings.
#pragma once

#include <string>
#include <vector>

#include "detect/finding.h"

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

// In the order of their detection. A notice waits while it may be the start of a shift, whose page then replaces it.
std::vector<Finding> find_in_series(const Series& series);

}  // namespace inquest
