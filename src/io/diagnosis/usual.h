// The usual latency of one kind of request, from a subject's own history.
#pragma once

#include <vector>

#include "io/diagnosis/moment.h"

namespace inquest::io {

// The mean request of one step.
struct Level {
    double mean_ns = 0;
    std::optional<Parts> parts;
    double seconds = 0;  // That it stands for.
};

// `levels` is not empty. The result's `seconds` are those of them all.
Level usual_among(std::vector<Level> levels);

}  // namespace inquest::io
