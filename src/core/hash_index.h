#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/workload.h"

namespace inquest {

// Finds the position of an item in its owner's array. Open addressing, so a tick allocates nothing for each row.
class HashIndex {
public:
    // The position of the item for which `is_it(position)` holds. If there is none, the next free position.
    template <class Predicate>
    std::uint32_t find_or_add(std::uint64_t full_hash, Predicate is_it) {
        if (size_ * 2 >= slots_.size()) {
            grow();
        }
        const auto hash = shortened(full_hash);
        for (std::size_t at = hash;; ++at) {
            Slot& slot = slots_[at & (slots_.size() - 1)];
            if (slot.position == kFree) {
                slot = {hash, size_};
                return size_++;
            }
            if (slot.hash == hash && is_it(slot.position)) {
                return slot.position;
            }
        }
    }

    template <class Predicate>
    std::optional<std::uint32_t> find(std::uint64_t full_hash, Predicate is_it) const {
        const auto hash = shortened(full_hash);
        for (std::size_t at = hash; size_ > 0; ++at) {
            const Slot& slot = slots_[at & (slots_.size() - 1)];
            if (slot.position == kFree) {
                break;
            }
            if (slot.hash == hash && is_it(slot.position)) {
                return slot.position;
            }
        }
        return std::nullopt;
    }

private:
    static constexpr std::uint32_t kFree = UINT32_MAX;

    struct Slot {
        std::uint32_t hash = 0;
        std::uint32_t position = kFree;
    };

    static std::uint32_t shortened(std::uint64_t hash) { return (hash * 0x9e3779b97f4a7c15) >> 32; }

    void grow() {
        CountedVector<Slot> larger(slots_.empty() ? 16 : slots_.size() * 4);
        for (const Slot& slot : slots_) {
            if (slot.position != kFree) {
                std::size_t at = slot.hash;
                while (larger[at & (larger.size() - 1)].position != kFree) {
                    ++at;
                }
                larger[at & (larger.size() - 1)] = slot;
            }
        }
        slots_ = std::move(larger);
    }

    CountedVector<Slot> slots_;
    std::uint32_t size_ = 0;
};

}  // namespace inquest
