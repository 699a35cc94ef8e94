#include "links/services/series_totals.h"

#include <algorithm>
#include <utility>

namespace inquest {
namespace {

constexpr std::size_t kVanishedSeriesKept = 20'000;
constexpr std::uint64_t kScrapesThatAFallIsRemembered = 60;

}  // namespace

SeriesTotals::Advances SeriesTotals::advance(std::span<const Sample* const> samples,
                                             std::span<const Sample* const> left_out) {
    Advances advances;
    ++scrapes_;
    for (const auto* sample : samples) {
        const auto gain =
            move_mark(marks_[sample->series()], static_cast<std::uint64_t>(sample->value), advances.reset);
        if (gain > 0 && scrapes_ > 1) {
            advances.by_series.emplace_back(sample, gain);
        }
    }
    for (const auto* sample : left_out) {
        if (sample->value >= 0 && sample->value < 0x1p64L) {
            marks_[sample->series()] = {static_cast<std::uint64_t>(sample->value), scrapes_};
        }
    }
    forget_oldest(samples.size() + left_out.size());
    return advances;
}

std::uint64_t SeriesTotals::move_mark(Mark& mark, std::uint64_t value, bool& reset) const {
    // One that stands still after its fall may be stuck there.
    if (scrapes_ - mark.fell_at_scrape > kScrapesThatAFallIsRemembered &&
        (mark.counted_below_peak > 0 || mark.is_erratic)) {
        mark = {mark.value, mark.scrape};
    }
    auto before = std::exchange(mark.value, value);
    const bool was_away = std::exchange(mark.scrape, scrapes_) + 1 < scrapes_;
    if (value < before) {
        mark.is_erratic = mark.peak > 0 && !was_away;
        mark.peak = std::max(mark.peak, before);
        mark.fell_at_scrape = scrapes_;
        // A series that expired begins at 0 again.
        if (!was_away || value > before / 2) {
            reset = true;
            return 0;
        }
        before = 0;
    }
    if (mark.peak == 0) {
        return value - before;
    }
    if (value < mark.peak) {
        reset = reset || (mark.is_erratic && value > before);
        const auto gain = mark.is_erratic ? 0 : value - before;
        mark.counted_below_peak += gain;
        return gain;
    }
    reset = reset || before < mark.peak;
    const auto above = value - mark.peak;
    const auto again = std::min(above, mark.counted_below_peak);
    mark.counted_below_peak -= again;
    mark.peak = mark.is_erratic ? value : 0;
    mark.counted_below_peak = mark.is_erratic ? mark.counted_below_peak : 0;
    return above - again;
}

void SeriesTotals::forget_oldest(std::size_t present) {
    if (marks_.size() <= present + 2 * kVanishedSeriesKept) {
        return;
    }
    std::vector<std::uint64_t> scrapes;
    scrapes.reserve(marks_.size());
    for (const auto& [series, mark] : marks_) {
        scrapes.push_back(mark.scrape);
    }
    const auto last_to_go = scrapes.end() - present - kVanishedSeriesKept;
    std::nth_element(scrapes.begin(), last_to_go, scrapes.end());
    std::erase_if(marks_, [&](const auto& entry) { return entry.second.scrape <= *last_to_go; });
}

}  // namespace inquest
