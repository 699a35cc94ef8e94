#include "base/apportion.h"

#include <numeric>

namespace inquest {

std::uint64_t scaled(std::uint64_t total, std::uint64_t part, std::uint64_t whole) {
    return whole == 0 ? 0 : static_cast<std::uint64_t>(static_cast<__uint128_t>(total) * part / whole);
}

std::vector<std::uint64_t> apportion(std::uint64_t total, std::span<const std::uint64_t> weights) {
    std::vector<std::uint64_t> parts(weights.size());
    const auto whole = std::accumulate(weights.begin(), weights.end(), std::uint64_t{0});
    // Rounding the running sum, not each part, leaves no remainder to hand out.
    std::uint64_t weighed = 0;
    std::uint64_t given = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        weighed += weights[i];
        parts[i] = (whole == 0 ? total : scaled(total, weighed, whole)) - given;
        given += parts[i];
    }
    return parts;
}

}  // namespace inquest
