// What SLAs promise of storage, as far as the diagnosis needs to know it.
#pragma once

#include <optional>

#include "base/clock.h"
#include "core/match.h"
#include "core/rows.h"

namespace inquest {

// Whether a row's requests are among those of `match` and `max_size`. It has the keys that these name, and `size`.
bool is_promised_for(const Match& match, std::optional<std::uint64_t> max_size, const Rows& rows, std::size_t row);

struct Promise {
    Match match;
    std::optional<std::uint64_t> max_size;
    Seconds window = 0;
    double quantile = 0;
    std::int64_t limit_ns = 0;
};

using Promises = std::vector<Promise>;

}  // namespace inquest
