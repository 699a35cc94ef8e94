// The sentences with which the terminal and the page open.
#pragma once

#include <string>
#include <vector>

#include "trace/report/run.h"

namespace inquest::trace {

// How long the target took, and what most of that went to.
std::string headline(const Run& run);

// "waiting for the disk sda (write requests, through jbd2/sda-8, in fsync() of postgres)"
std::string part_text(const Run& run, const Reason& reason);

// Those that the large parts of the time were spent in. Empty if they were all traced.
std::vector<std::string> subsystems_to_trace(const Run& run);

// What a reader must know before the rest: that the command failed, why there are no calls, and what to do next.
std::vector<std::string> remarks(const Run& run);

}  // namespace inquest::trace
