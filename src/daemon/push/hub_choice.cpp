#include "daemon/push/hub_choice.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace inquest {
namespace {

// After a fail-over, the preferred hub is tried again this late, so that the load evens out again.
constexpr std::int64_t kReturnAfterNs = 5 * kMinute * kNsPerSecond;

}  // namespace

bool HubChoice::is_chosen(std::size_t hub, std::int64_t now_ns) const {
    const std::lock_guard lock(mutex_);
    // Of hubs that have all failed lately, the one that did so first.
    const auto rank = [&](std::size_t each) { return std::pair(std::max(hubs_[each].avoid_until_ns, now_ns), each); };
    for (std::size_t other = 0; other < hubs_.size(); ++other) {
        if (!hubs_[hub].store.empty() && hubs_[other].store == hubs_[hub].store && rank(other) < rank(hub)) {
            return false;
        }
    }
    return true;
}

bool HubChoice::answered(std::size_t hub, const std::string& store, bool took_counts) {
    const std::lock_guard lock(mutex_);
    if (hubs_[hub].store != store) {
        last_used_.erase(std::exchange(hubs_[hub].store, store));
    }
    return took_counts && std::exchange(last_used_.try_emplace(store, hub).first->second, hub) != hub;
}

void HubChoice::failed(std::size_t hub, std::int64_t now_ns) {
    const std::lock_guard lock(mutex_);
    hubs_[hub].avoid_until_ns = now_ns + kReturnAfterNs;
}

std::string HubChoice::store_of(std::size_t hub) const {
    const std::lock_guard lock(mutex_);
    return hubs_[hub].store;
}

std::mutex& HubChoice::turn(std::size_t hub) {
    const std::lock_guard lock(mutex_);
    return hubs_[hub].store.empty() ? hubs_[hub].own_turn
                                    : std::ranges::find(hubs_, hubs_[hub].store, &Hub::store)->own_turn;
}

}  // namespace inquest
