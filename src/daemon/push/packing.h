#pragma once

#include "store/run_log.h"

namespace inquest {

struct Packed {
    std::vector<Piece> pieces;
    bool is_full = false;  // There is more to send.

    // The store lacks no entry whose last number is below this.
    std::int64_t resume = 0;
};

// The next pieces that a store lacks, from the entry `resume` on, each at the finest step that is left of it but no
// finer than `resolution`. They end before the window of that length that holds `open_at`.
Packed pack(const RunLog& log, const Cursor& cursor, std::int64_t resume, Seconds resolution,
            std::optional<Seconds> open_at);

}  // namespace inquest
