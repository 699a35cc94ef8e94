#include "alerting/detect/baseline.h"

#include "alerting/detect/saving.h"

namespace inquest {
namespace {

constexpr std::uint64_t kBaselineFormat = 1;

}  // namespace

Observation Baseline::add(Seconds time, double value) {
    Observation seen{.shift = shifts_.add(time, value), .novel_since = time};
    if (novelty_step_ == 0) {
        seen.novelty = novelties_.add(time, value);
    } else {
        if (const Seconds step = round_down(last_time_, novelty_step_);
            step_samples_ > 0 && step != round_down(time, novelty_step_)) {
            const auto novelty = novelties_.add(step, step_sum_ / static_cast<double>(step_samples_));
            // What is stale by now, or may yet turn out to be a shift, is no news.
            if (time - step < 2 * novelty_step_ && (step_samples_ == 1 || !shifts_.is_unsettled())) {
                seen.novelty = novelty;
                seen.novel_since = step;
            }
            step_sum_ = 0;
            step_samples_ = 0;
        }
        step_sum_ += value;
        ++step_samples_;
    }
    if (seen.shift) {
        seen.novelty.reset();
    }
    last_time_ = time;
    return seen;
}

std::string Baseline::saved() const {
    std::string out;
    put_number(out, kBaselineFormat);
    put_number(out, last_time_);
    put_real(out, step_sum_);
    put_number(out, step_samples_);
    shifts_.save(out);
    novelties_.save(out);
    return out;
}

Baseline Baseline::restored(const BaselineRule& rule, std::string_view saved) {
    ByteReader in(saved);
    if (in.number() != kBaselineFormat) {
        throw bad_input("the baseline was saved by a later release");
    }
    Baseline baseline(rule);
    baseline.last_time_ = static_cast<Seconds>(in.number());
    baseline.step_sum_ = read_real(in);
    baseline.step_samples_ = in.number();
    baseline.shifts_.load(in);
    baseline.novelties_.load(in);
    return baseline;
}

std::string_view novelty_words(Novelty::Of of) {
    switch (of) {
        case Novelty::Of::value: return "a value";
        case Novelty::Of::average: return "an average";
        case Novelty::Of::time_of_day: return "a level for this time of day";
        case Novelty::Of::jitter: return "a degree of jitter";
    }
    return {};
}

}  // namespace inquest
