#include "alerting/detect/shift.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "alerting/detect/saving.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxWindow = 16;
constexpr double kLeastShift = std::numbers::ln2;
constexpr double kDeviations = 5;
constexpr std::uint64_t kLearningSpan = 1800;
constexpr std::uint64_t kWindowsToAccept = 6;

// Ending asks for more than not beginning, or a level near the threshold would page again and again.
constexpr double kBackWithin = 0.6;

// A young baseline has not yet seen how far its series wanders, so it asks for up to 2.5 times, not 2.
constexpr double kCautionWhenYoung = 0.22;
constexpr double kYouth = 300;

// How far past the seasonal profile a level may lie and still be usual for this time of day.
constexpr double kProfileMargin = 0.4;

}  // namespace

double ShiftDetector::median_level(std::span<const Sample> samples) {
    double levels[2 * kMaxWindow];
    const std::size_t count = std::min(samples.size(), std::size(levels));
    for (std::size_t i = 0; i < count; ++i) {
        std::size_t place = i;
        for (; place > 0 && levels[place - 1] > samples[i].level; --place) {
            levels[place] = levels[place - 1];
        }
        levels[place] = samples[i].level;
    }
    return count == 0 ? 0 : (levels[(count - 1) / 2] + levels[count / 2]) / 2;
}

std::span<const ShiftDetector::Sample> ShiftDetector::latest() const {
    return std::span(recent_).last(std::min(recent_.size(), rule_.window));
}

// A logarithm for large values that passes smoothly through zero.
double ShiftDetector::to_level(double value) const {
    return std::asinh(value / scale_);
}

double ShiftDetector::from_level(double level) const {
    return std::sinh(level) * scale_;
}

double ShiftDetector::threshold() const {
    const double caution = kCautionWhenYoung * kYouth / (kYouth + static_cast<double>(learned_));
    return std::max(kLeastShift + caution, kDeviations * std::sqrt(variance_));
}

bool ShiftDetector::is_far_off() const {
    return is_ready() && !recent_.empty() && std::abs(recent_.back().level - centre_) > threshold();
}

bool ShiftDetector::may_be_shifting() const {
    return is_ready() && !recent_.empty() && std::abs(recent_.back().level - centre_) > kBackWithin * threshold();
}

void ShiftDetector::warm_up(Seconds time, double value) {
    recent_.push_back({time, value});
    if (recent_.size() < 2 * rule_.window) {
        return;
    }
    if (scale_ == 0) {
        auto sizes = recent_;
        std::erase_if(sizes, [](const Sample& sample) { return sample.level == 0; });
        for (auto& size : sizes) {
            size.level = std::abs(size.level);
        }
        // Zeros alone give no unit to measure a change in.
        if (sizes.empty()) {
            recent_.erase(recent_.begin());
            return;
        }
        scale_ = std::max(median_level(sizes) / 20, 1e-200);
    }
    for (auto& sample : recent_) {
        sample.level = to_level(sample.level);
    }
    centre_ = median_level(recent_);
    auto deviations = recent_;
    for (auto& deviation : deviations) {
        deviation.level = std::abs(deviation.level - centre_);
    }
    // For independent samples, the median of ten deviates by 0.55 of their median deviation.
    variance_ = std::pow(0.6 * median_level(deviations), 2);
    learned_ = recent_.size();
}

// It learns from the window before the latest, so that the start of a shift never raises its own threshold.
void ShiftDetector::learn() {
    if (recent_.size() == 2 * rule_.window) {
        const double limit = threshold();
        const double off = std::clamp(median_level(std::span(recent_).first(rule_.window)) - centre_, -limit, limit);
        const auto span = static_cast<double>(std::min(++learned_, kLearningSpan));
        centre_ += off / span;
        variance_ += (off * off - variance_) / span;
    }
}

void ShiftDetector::accept() {
    if (is_ready() && !recent_.empty()) {
        centre_ = median_level(latest().last(std::min(latest().size(), rule_.window - rule_.window / 5)));
        recent_.clear();
        shift_.reset();
    }
}

void ShiftDetector::look_for_shift(Seconds time) {
    const double limit = threshold();
    const bool rise = recent_.back().level > centre_;
    const double sign = rise ? 1 : -1;
    const auto is_beyond = [&](const Sample& sample) { return sign * (sample.level - centre_) > limit; };
    const auto window = latest();
    if (!is_beyond(window.back()) || static_cast<std::size_t>(std::count_if(window.begin(), window.end(), is_beyond)) <
                                         rule_.window - rule_.window / 5) {
        return;
    }
    const double level = median_level(window);
    const auto profile = seasonality_.seasonal_extreme(time, rise);
    if (profile && sign * (*profile - centre_) > 0.75 * limit && sign * (level - *profile) < kProfileMargin) {
        accept();
        return;
    }
    shift_ = {.rise = rise,
              .started_at = std::find_if(window.begin(), window.end(), is_beyond)->time,
              .detected_at = time,
              .usual = usual(),
              .level = from_level(level)};
    shifted_samples_ = 0;
}

std::optional<Shift> ShiftDetector::follow_shift(Seconds time) {
    auto shift = *shift_;
    const double limit = kBackWithin * threshold();
    const auto is_back = [&](const Sample& sample) { return (shift.rise ? 1 : -1) * (sample.level - centre_) < limit; };
    const auto window = latest();
    if (static_cast<std::size_t>(std::count_if(window.begin(), window.end(), is_back)) >=
        rule_.window - rule_.window / 5) {
        shift.ended_at = std::max(std::find_if(window.begin(), window.end(), is_back)->time, shift.detected_at);
        std::erase_if(recent_, [&](const Sample& sample) { return sample.time < *shift.ended_at; });
        shift_.reset();
    } else if (++shifted_samples_ >= kWindowsToAccept * rule_.window &&
               time - shift.started_at >= (shift.rise ? rule_.accept_rise_after : rule_.accept_fall_after)) {
        shift.ended_at = time;
        shift.became_usual = true;
        accept();
    }
    return shift;
}

std::optional<Shift> ShiftDetector::add(Seconds time, double value) {
    if (!is_ready()) {
        warm_up(time, value);
        return std::nullopt;
    }
    if (rule_.max_gap > 0 && !recent_.empty() && time - recent_.back().time > rule_.max_gap) {
        recent_.clear();
        shift_.reset();
    }
    if (recent_.size() >= 2 * rule_.window) {
        recent_.erase(recent_.begin());
    }
    recent_.push_back({time, to_level(value)});
    if (recent_.size() >= rule_.window) {
        seasonality_.note(time, median_level(latest()));
    }
    if (shift_) {
        return follow_shift(time);
    }
    learn();
    look_for_shift(time);
    return shift_;
}

void ShiftDetector::save(std::string& out) const {
    for (const double value : {scale_, centre_, variance_}) {
        put_real(out, value);
    }
    put_number(out, learned_);
    put_number(out, recent_.size());
    for (const auto& sample : recent_) {
        put_number(out, sample.time);
        put_real(out, sample.level);
    }
    put_number(out, !shift_ ? 0 : shift_->rise ? 1 : 2);
    if (shift_) {
        put_number(out, shift_->started_at);
        put_number(out, shift_->detected_at);
        put_real(out, shift_->usual);
        put_real(out, shift_->level);
        put_number(out, shifted_samples_);
    }
    seasonality_.save(out);
}

void ShiftDetector::load(ByteReader& in) {
    for (double* value : {&scale_, &centre_, &variance_}) {
        *value = read_real(in);
    }
    learned_ = in.number();
    recent_.resize(in.count());
    for (auto& sample : recent_) {
        sample.time = static_cast<Seconds>(in.number());
        sample.level = read_real(in);
    }
    shift_.reset();
    if (const auto state = in.number(); state != 0) {
        shift_ = {.rise = state == 1,
                  .started_at = static_cast<Seconds>(in.number()),
                  .detected_at = static_cast<Seconds>(in.number()),
                  .usual = read_real(in),
                  .level = read_real(in)};
        shifted_samples_ = in.number();
    }
    seasonality_.load(in);
}

}  // namespace inquest
