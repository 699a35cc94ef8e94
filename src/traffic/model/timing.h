// The measures of `traffic` that are about time: peaks, round trips and waits.
#pragma once

#include "core/tabulate.h"

namespace inquest::traffic {

constexpr double kWindowSeconds = 0.01;

// The bytes of 10 ms on a scale of eight steps to each doubling, so that they take one byte in a store. 0 is unknown.
std::uint64_t peak_level(std::uint64_t window_bytes);
std::optional<double> peak_bits_per_second(std::uint64_t level);

// For a row whose bytes are a part of another's: it shares the path, and its peak is at most the whole's.
void share_timing(std::span<const std::uint64_t> whole, std::span<std::uint64_t> part);

std::optional<double> mean_rtt_ms(std::uint64_t sum_us, std::uint64_t samples);

// `peak_bits_per_second`, of the highest of these measures.
MeasureColumn peak_column(std::vector<std::size_t> measures);
MeasureColumn rtt_column(std::size_t sum_us, std::size_t samples);

}  // namespace inquest::traffic
