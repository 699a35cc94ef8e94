#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "trace/report/run.h"

namespace inquest::trace {

// Slow calls that have one path and one cause, and are of about one length.
struct SlowGroup {
    std::vector<std::size_t> members;  // places in the graph's anomalies, the slowest first
    std::string text;                  // "waited 1.10 s to 1.15 s for the disk sda, usually 492 us"
};

// The one that cost most time is first.
std::vector<SlowGroup> slow_groups(const Run& run);

// "read() > vfs_read"
std::string path_text(const Run& run, const Anomaly& anomaly);

// The line printed while the trace runs.
std::string anomaly_line(const Run& run, const Anomaly& anomaly);

// Which delays the list of slow calls cannot have.
std::string blind_spot(const Run& run);

}  // namespace inquest::trace
