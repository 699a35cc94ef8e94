#pragma once

#include <linux/types.h>

#include <cstdint>
#include <span>
#include <vector>

namespace inquest {

// The agent's side of a table that a probe fills through intern(). It makes room there.
class Interned {
public:
    explicit Interned(std::span<__u64> keys) : keys_(keys), used_in_tick_(keys.size()) {}

    void use(std::size_t index) { used_in_tick_.at(index) = tick_; }

    // Once the table is half full, retires the entries that have been idle longest. A request may just have taken such
    // a number, so it gets no new meaning until a later tick has passed without it.
    void finish_tick();

private:
    std::span<__u64> keys_;
    std::vector<std::uint64_t> used_in_tick_;
    std::uint64_t tick_ = 1;
};

}  // namespace inquest
