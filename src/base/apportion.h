#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace inquest {

// `total` times `part / whole`, rounded down and without overflow. Zero if `whole` is.
std::uint64_t scaled(std::uint64_t total, std::uint64_t part, std::uint64_t whole);

// Whole parts in proportion to the weights, which add up to `total` exactly. Each is less than one from its ideal.
// If every weight is zero, the first part takes all.
std::vector<std::uint64_t> apportion(std::uint64_t total, std::span<const std::uint64_t> weights);

}  // namespace inquest
