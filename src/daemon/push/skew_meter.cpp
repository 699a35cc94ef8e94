#include "daemon/push/skew_meter.h"

#include <algorithm>
#include <numeric>

namespace inquest {
namespace {

constexpr std::size_t kSkewExchanges = 8;

}  // namespace

void SkewMeter::add(std::int64_t sent_ns, const Receipt& receipt, std::int64_t received_ns) {
    // Bounds cross if a clock was set during the exchange.
    if (const Bounds bounds{sent_ns - receipt.received_ns, received_ns - receipt.answered_ns};
        bounds.least_ns <= bounds.most_ns) {
        newest_first_.push_front(bounds);
        newest_first_.resize(std::min(newest_first_.size(), kSkewExchanges));
    }
}

std::optional<ClockSkew> SkewMeter::skew() const {
    if (newest_first_.empty()) {
        return std::nullopt;
    }
    auto all = newest_first_.front();
    for (const auto& older : newest_first_) {
        // One that contradicts the newer ones is from before a clock was set, or from another hub.
        if (older.least_ns > all.most_ns || older.most_ns < all.least_ns) {
            break;
        }
        all = {std::max(all.least_ns, older.least_ns), std::min(all.most_ns, older.most_ns)};
    }
    const auto middle_ns = std::midpoint(all.least_ns, all.most_ns);
    return ClockSkew{middle_ns, all.most_ns - middle_ns};
}

}  // namespace inquest
