#include "links/services/series_totals.h"

#include <algorithm>

namespace inquest {
namespace {

constexpr std::size_t kVanishedSeriesKept = 20'000;

}  // namespace

SeriesTotals::Advances SeriesTotals::advance(std::span<const Sample* const> samples,
                                             std::span<const Sample* const> left_out) {
    Advances advances;
    ++scrapes_;
    for (const auto* sample : samples) {
        const Mark now{static_cast<std::uint64_t>(sample->value), scrapes_};
        const Mark before = std::exchange(marks_[sample->series()], now);
        const bool fell = now.value < before.value;
        if (fell && before.scrape + 1 == scrapes_) {
            advances.reset = true;
        } else if (const auto advance = fell ? now.value : now.value - before.value; advance > 0 && scrapes_ > 1) {
            advances.by_series.emplace_back(sample, advance);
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
