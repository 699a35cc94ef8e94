#pragma once

#include "alerting/detect/novelty.h"
#include "alerting/detect/shift.h"

namespace inquest {

struct BaselineRule {
    ShiftRule shift;

    // Novelty is judged on means over this long, so that its memory spans days. 0: on each sample.
    Seconds novelty_step = 0;
    NoveltyRule novelty;
};

struct Observation {
    std::optional<Shift> shift;
    std::optional<Novelty> novelty;  // Never within a shift.
    Seconds novel_since = 0;
};

// All that is known of one series, in a few kilobytes however long it runs.
class Baseline {
public:
    explicit Baseline(const BaselineRule& rule)
        : novelty_step_(rule.novelty_step), shifts_(rule.shift), novelties_(rule.novelty) {}

    Observation add(Seconds time, double value);

    ShiftDetector& shifts() { return shifts_; }
    const ShiftDetector& shifts() const { return shifts_; }
    Seconds last_time() const { return last_time_; }

    std::string saved() const;

    // Damage, or a later release's format, is bad input.
    static Baseline restored(const BaselineRule& rule, std::string_view saved);

private:
    Seconds novelty_step_;
    Seconds last_time_ = 0;
    double step_sum_ = 0;
    std::uint64_t step_samples_ = 0;
    ShiftDetector shifts_;
    NoveltyDetector novelties_;
};

// "a value", "an average"...: reads before "not seen before".
std::string_view novelty_words(Novelty::Of of);

}  // namespace inquest
