#pragma once

#include <memory>

#include "module/summarizer.h"

namespace inquest {

// Stores each link's usage hours, the newest first, and stores again those that late data or a changed configuration
// has outdated.
std::unique_ptr<Summarizer> make_usage_keeper();

}  // namespace inquest
