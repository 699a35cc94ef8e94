#pragma once

#include <string_view>

namespace inquest {

// The problem of the coverage whose frames hold two periods. Stores have this text, so it cannot be reworded.
constexpr std::string_view kPassedTwice =
    "the clock was set back: this time passed twice, and holds the counts of both";

}  // namespace inquest
