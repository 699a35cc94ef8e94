#include "io/capture/interned.h"

#include <algorithm>
#include <atomic>

namespace inquest {

void Interned::finish_tick() {
    constexpr __u64 kRetired = 0x5e71'4ed0'0000'0000;
    constexpr std::uint64_t kTicksToFree = 2;
    std::size_t live = 0;
    std::vector<std::size_t> idle;
    for (std::size_t index = 0; index < keys_.size(); ++index) {
        const std::atomic_ref key(keys_[index]);
        auto& used = used_in_tick_[index];
        if (key == kRetired && used + kTicksToFree <= tick_) {
            key = 0;
            used = 0;
        } else if (key % 2 == 1) {
            ++live;
            used = used == 0 ? tick_ : used;
            if (used < tick_) {
                idle.push_back(index);
            }
        }
    }
    if (const auto room = keys_.size() / 2; live > room) {
        // Of equals, it goes by the key: neighbours that all stayed would leave no room where they are.
        std::ranges::sort(idle, {}, [&](std::size_t index) { return std::pair(used_in_tick_[index], keys_[index]); });
        for (const auto index : std::span(idle).first(std::min(idle.size(), live - room / 2))) {
            std::atomic_ref(keys_[index]).store(kRetired);
            use(index);
        }
    }
    ++tick_;
}

}  // namespace inquest
