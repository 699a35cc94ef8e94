#include "traffic/model/timing.h"

#include <algorithm>
#include <cmath>

#include "traffic/model/datasets.h"

namespace inquest::traffic {
namespace {

constexpr double kBytesAtLevelZero = 32;
constexpr double kLevelsADoubling = 8;
constexpr std::uint64_t kHighestLevel = 255;

}  // namespace

std::uint64_t peak_level(std::uint64_t window_bytes) {
    const double level = kLevelsADoubling * std::log2(static_cast<double>(window_bytes) / kBytesAtLevelZero);
    return window_bytes == 0 ? 0 : std::llround(std::max(1., level));
}

std::optional<double> peak_bits_per_second(std::uint64_t level) {
    const double doublings = static_cast<double>(std::min(level, kHighestLevel)) / kLevelsADoubling;
    return level == 0 ? std::nullopt
                      : std::optional(std::round(kBytesAtLevelZero * std::exp2(doublings)) * 8 / kWindowSeconds);
}

void share_timing(std::span<const std::uint64_t> whole, std::span<std::uint64_t> part) {
    part[sent_peak] = std::min(whole[sent_peak], peak_level(part[sent_bytes]));
    part[received_peak] = std::min(whole[received_peak], peak_level(part[received_bytes]));
    for (const auto measure : {rtt_us, rtt_samples, queue_us, waiting_ms}) {
        part[measure] = part[sent_bytes] > 0 ? whole[measure] : 0;
    }
}

std::optional<double> mean_rtt_ms(std::uint64_t sum_us, std::uint64_t samples) {
    return samples == 0 ? std::nullopt
                        : std::optional(static_cast<double>(sum_us) / static_cast<double>(samples) / 1000);
}

MeasureColumn peak_column(std::vector<std::size_t> measures) {
    return {{"peak_bits_per_second", Column::Kind::bits_per_second, true},
            [measures = std::move(measures)](const Rows& rows, std::size_t row, TimeRange) {
                std::uint64_t level = 0;
                for (const auto measure : measures) {
                    level = std::max(level, rows.value(row, measure));
                }
                return optional_cell(peak_bits_per_second(level));
            }};
}

MeasureColumn rtt_column(std::size_t sum_us, std::size_t samples) {
    return {{"rtt_ms", Column::Kind::milliseconds, true}, [=](const Rows& rows, std::size_t row, TimeRange) {
                return optional_cell(mean_rtt_ms(rows.value(row, sum_us), rows.value(row, samples)));
            }};
}

}  // namespace inquest::traffic
