#include "traffic/probe/peaks.h"

#include <algorithm>
#include <map>

namespace inquest {
namespace {

struct OwnerAtSite {
    window_sums sums{};
    std::array<window*, 2> busiest{};
    std::array<std::int64_t, 2> bytes{};
};

}  // namespace

void find_peaks(KernelRows& rows, const WindowSums& finished, std::int64_t windows,
                const std::function<std::uint16_t(const flow&)>& site_of) {
    std::map<std::array<std::uint64_t, 4>, OwnerAtSite> owners;
    const auto owner_at = [&](const owner& who, std::uint16_t site) -> OwnerAtSite& {
        return owners[{who.program, who.cgroup, who.uid, site}];
    };
    for (const auto& [key, sums] : finished) {
        owner_at(key.owner, key.flow.site).sums = sums;
    }
    for (auto& [key, counts] : rows) {
        if (is_of_device(key)) {
            continue;
        }
        OwnerAtSite& sum = owner_at(key.owner, site_of(key.flow));
        for (const int way : {SENT, RECEIVED}) {
            window& own = counts.windows[way];
            // Bytes that were dropped, or that turned out to be another owner's, have left the row but not its windows.
            const auto bytes = std::max<std::int64_t>(counts.bytes[way], 0);
            own.most_bytes = std::clamp<std::int64_t>(std::max(own.most_bytes, own.bytes), bytes / windows, bytes);
            sum.sums.bytes[way][own.number % WINDOWS] += own.bytes;
            sum.bytes[way] += counts.bytes[way];
            if (sum.busiest[way] == nullptr || own.most_bytes > sum.busiest[way]->most_bytes) {
                sum.busiest[way] = &own;
            }
        }
    }
    // After a longer tick, windows have shared their places.
    if (windows >= WINDOWS) {
        return;
    }
    for (const auto& [name, sum] : owners) {
        for (const int way : {SENT, RECEIVED}) {
            if (window* busiest = sum.busiest[way]) {
                const auto most = std::min<std::int64_t>(std::ranges::max(sum.sums.bytes[way]), sum.bytes[way]);
                busiest->most_bytes = std::max<std::int64_t>(busiest->most_bytes, most);
            }
        }
    }
}

}  // namespace inquest
