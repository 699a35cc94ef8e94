#pragma once

#include "base/clock.h"

namespace inquest {

struct Retention {
    Seconds seconds = kDay;
    Seconds minutes = 30 * kDay;
    Seconds hours = 400 * kDay;
    std::uint64_t max_bytes = 10'000'000'000;
};

}  // namespace inquest
