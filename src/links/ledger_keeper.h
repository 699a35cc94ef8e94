#pragma once

#include <memory>

#include "module/summarizer.h"

namespace inquest {

// Stores every link's minutes and hours, and joins again whatever is missing or outdated, the newest first.
// The rules store the latest seconds, since they need them at once.
std::unique_ptr<Summarizer> make_ledger_keeper();

}  // namespace inquest
