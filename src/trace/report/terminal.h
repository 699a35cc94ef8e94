#pragma once

#include <string>

#include "trace/report/run.h"

namespace inquest::trace {

// The line printed while the trace runs.
std::string anomaly_line(const Run& run, const Anomaly& anomaly);

std::string terminal_summary(const Run& run, std::size_t tree_rows);

}  // namespace inquest::trace
