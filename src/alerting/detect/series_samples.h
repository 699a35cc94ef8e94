// Series from Prometheus's text, from OpenMetrics, and from `promtool tsdb dump`.
#pragma once

#include <string_view>

#include "alerting/detect/series.h"

namespace inquest {

bool looks_like_samples(std::string_view text);

// A counter becomes its rate a second. A sample without a time is bad input.
SeriesFile read_samples(std::string_view text);

}  // namespace inquest
