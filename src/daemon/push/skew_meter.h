#pragma once

#include <deque>

#include "format/batch/batch.h"

namespace inquest {

// A batch reaches the hub after it left, and the receipt comes back after it was written. That bounds the difference
// of the clocks from both sides, however slow or lopsided the way is. Several exchanges narrow the bounds.
class SkewMeter {
public:
    // The times are by this host's clock.
    void add(std::int64_t sent_ns, const Receipt& receipt, std::int64_t received_ns);

    std::optional<ClockSkew> skew() const;

private:
    struct Bounds {
        std::int64_t least_ns;
        std::int64_t most_ns;
    };

    std::deque<Bounds> newest_first_;
};

}  // namespace inquest
