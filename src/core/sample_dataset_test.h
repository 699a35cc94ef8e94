#pragma once

#include "core/dataset.h"

namespace inquest {

// For tests: a dataset with sums, a maximum and a histogram.
inline const Dataset& sample_dataset() {
    static const Dataset shape = [] {
        Dataset made{.name = "sample",
                     .keys = {"user", "uid", "program", "job", "cgroup", "server", "mount", "file", "op"},
                     .measures = std::vector<Measure>(11),
                     .has_histogram = true,
                     .drop_order = {{"file"}, {"user", "uid", "program", "job", "cgroup", "server", "mount", "op"}}};
        made.measures.back().merge = Measure::Merge::max;
        return made;
    }();
    return shape;
}

}  // namespace inquest
