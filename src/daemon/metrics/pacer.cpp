#include "daemon/metrics/pacer.h"

#include <algorithm>

#include "base/apportion.h"

namespace inquest {

// What arrives together is held as one sum, so that a fleet takes no more than a host with all its users.
void Pacer::add(Rows rows, Seconds span, std::int64_t now_ns) {
    const auto same = std::ranges::find_if(held_, [&](const Held& each) {
        return each.released_ns == 0 && now_ns - each.since_ns < kNsPerSecond &&
               each.length_ns == span * kNsPerSecond && &each.rows.dataset() == &rows.dataset() &&
               each.rows.keys() == rows.keys();
    });
    if (same != held_.end()) {
        same->rows.merge(rows);
    } else {
        held_.push_back({std::move(rows), now_ns, span * kNsPerSecond});
    }
}

void Pacer::release(std::int64_t now_ns, const std::function<void(const Rows&)>& take) {
    for (auto& held : held_) {
        const auto due_ns = std::clamp(now_ns - held.since_ns, held.released_ns, held.length_ns);
        const auto share = [&](std::uint64_t amount) {
            return scaled(amount, due_ns, held.length_ns) - scaled(amount, held.released_ns, held.length_ns);
        };
        Rows part = held.rows;
        for (std::size_t row = 0; row < part.size(); ++row) {
            std::ranges::transform(part.values(row), part.values(row).begin(), share);
            if (part.dataset().has_histogram) {
                const auto whole = std::exchange(part.histogram(row), {});
                for (const auto& [index, count] : whole.buckets()) {
                    part.histogram(row).add(index, share(count));
                }
            }
        }
        held.released_ns = due_ns;
        take(part);
    }
    held_.remove_if([](const Held& held) { return held.released_ns == held.length_ns; });
}

}  // namespace inquest
