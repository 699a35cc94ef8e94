// The files of `trace --out DIR`.
#pragma once

#include <string>
#include <string_view>

#include "trace/report/baseline.h"
#include "trace/report/run.h"

namespace inquest::trace {

constexpr int kSummaryVersion = 1;

std::string summary_json(const Run& run);
std::string report_html(const Run& run);
std::string graph_dot(const Run& run);
// Chrome's trace event format, which Perfetto opens.
std::string timeline_json(const Run& run);

// Reads what summary_json wrote. Anything else is bad input, reported under `path`.
Baseline parse_baseline(std::string_view text, const std::string& path);

}  // namespace inquest::trace
