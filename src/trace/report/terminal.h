#pragma once

#include <string>

#include "trace/report/run.h"

namespace inquest::trace {

std::string terminal_summary(const Run& run, std::size_t tree_rows);

}  // namespace inquest::trace
