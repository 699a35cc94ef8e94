// A regression of daily peaks on time.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "links/usage/trend.h"

namespace inquest::usage {

constexpr double kDaysInMonth = 30.44;
constexpr double kNever = INFINITY;

// Less than this a month is flat, however well it is measured.
constexpr double kLeastGrowth = 0.002;

// No fit is trusted to more than this share of the level, or of the growth.
constexpr double kLeastNoise = 0.004;
constexpr double kLeastGrowthError = 0.03;

constexpr std::size_t kShortestLevel = 4;  // In days with a rate.
constexpr std::size_t kMostSteps = 12;
constexpr double kLeastStep = 0.03;

// What a step must explain to be believed, to widen the range, and to cast doubt on any growth.
constexpr double kSureStep = 4;
constexpr double kPossibleStep = 2.2;
constexpr double kConceivableStep = 1.5;

// A level that is younger may be a holiday, or one campaign.
constexpr double kDaysToSettle = 21;

struct Day {
    double time = 0;  // In days from now.
    double peak = 0;
};

inline double median(std::vector<double> values) {
    std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
    return values[values.size() / 2];
}

// One slope through all days, with a level of its own after each step. Errors count as shares of a day's peak.
// With a `curve`, the slope itself changes by that share a day, as when one team grows on top of others that do not.
class Fit {
public:
    Fit(const std::vector<Day>& days, bool is_exponential, double curve = 0)
        : days_(&days), is_exponential_(is_exponential), curve_(curve) {
        for (std::size_t i = 0; i < days.size(); ++i) {
            std::vector<double> near;
            std::ranges::transform(std::span(days)
                                       .subspan(i - std::min<std::size_t>(i, 5))
                                       .first(std::min<std::size_t>(days.size() - i, 6) + std::min<std::size_t>(i, 5)),
                                   std::back_inserter(near), &Day::peak);
            const double weight = is_exponential ? 1 : std::pow(median(near), -2);
            const double t = curved(days[i].time);
            const double y = value_of(days[i]);
            const Sums& before = sums_.back();
            sums_.push_back({before.w + weight, before.t + weight * t, before.y + weight * y,
                             before.tt + weight * t * t, before.ty + weight * t * y, before.yy + weight * y * y});
        }
        place_steps();
    }

    // Without the steps that explain less than `price` times the logarithm of the number of days.
    Fit pruned(double price) const {
        Fit fit = *this;
        fit.price_ = price;
        fit.prune_steps();
        return fit;
    }

    double slope() const { return slope_; }
    double inflation() const { return inflation_; }
    double slope_error() const { return std::sqrt(inflation_ * variance_ / spread_); }
    double level_at(double time) const { return from_value(intercepts_[segment_at(time)] + slope_ * curved(time)); }

    bool is_unsettled() const { return cuts_.size() > 2 && step_times().back() > -kDaysToSettle; }

    // It takes three or more, nearly all upwards, to be growth.
    bool keeps_stepping() const {
        constexpr double kSteady = 1.7;
        return price_ >= kSureStep && intercepts_.back() - intercepts_.front() > kSteady * std::sqrt(step_squares());
    }

    double growth_per_month() const {
        const double monthly = (slope_ + (keeps_stepping() ? step_drift() : 0)) * kDaysInMonth;
        return is_exponential_ ? std::expm1(monthly)
                               : monthly / std::max(level_at(0), is_unsettled() ? intercepts_.rbegin()[1] : 0);
    }

    bool is_rising(double errors) const {
        return slope_ > errors * slope_error() && growth_per_month() >= kLeastGrowth;
    }

    // Of the days' errors.
    double squares() const {
        double sum = 0;
        for (const auto& day : *days_) {
            sum += std::pow(std::log(std::max(level_at(day.time) / day.peak, kLeastNoise)), 2);
        }
        return sum;
    }

    std::size_t step_count() const { return cuts_.size() - 2; }

    std::vector<double> step_times() const {
        std::vector<double> times;
        std::transform(cuts_.begin() + 1, cuts_.end() - 1, std::back_inserter(times),
                       [&](std::size_t cut) { return (*days_)[cut].time; });
        return times;
    }

    // The days until it reaches `target`, give or take so many standard errors. `doubt` is that of the target, as a
    // share.
    double days_until(double target, double errors, double doubt) const {
        const auto last = intercepts_.size() - 1;
        double days = days_from(last, intercepts_[last], target, errors, doubt);
        const auto widen = [&](double other) {
            days = errors > 0 ? std::min(days, other) : errors < 0 ? std::max(days, other) : days;
        };
        if (is_unsettled()) {
            widen(days_from(last - 1, intercepts_[last - 1], target, errors, doubt));
        }
        if (keeps_stepping()) {
            const double stepping = days_from(last, intercepts_[last], target, errors / 2, doubt, true);
            days = errors == 0 ? stepping : days;
            widen(stepping);
        }
        return days;
    }

private:
    struct Sums {
        double w = 0, t = 0, y = 0, tt = 0, ty = 0, yy = 0;
    };

    double curved(double time) const { return curve_ == 0 ? time : std::expm1(curve_ * time) / curve_; }
    double value_of(const Day& day) const { return is_exponential_ ? std::log(day.peak) : day.peak; }
    double from_value(double value) const { return is_exponential_ ? std::exp(value) : value; }

    // Of the steps: what they add in a day, and the sum of their squares.
    double step_drift() const { return (intercepts_.back() - intercepts_.front()) / -days_->front().time; }
    double step_squares() const {
        double squares = 0;
        for (std::size_t i = 1; i < intercepts_.size(); ++i) {
            squares += std::pow(intercepts_[i] - intercepts_[i - 1], 2);
        }
        return squares;
    }

    double step_price() const { return inflation_ * price_ * std::log(static_cast<double>(days_->size())); }

    std::size_t segment_at(double time) const {
        return std::ranges::count_if(step_times(), [&](double step) { return step - 0.5 <= time; });
    }

    // With the products taken about their means.
    Sums between(std::size_t first, std::size_t end) const {
        const Sums &a = sums_[first], &b = sums_[end];
        Sums own{b.w - a.w, b.t - a.t, b.y - a.y, b.tt - a.tt, b.ty - a.ty, b.yy - a.yy};
        own.tt -= own.t * own.t / own.w;
        own.ty -= own.t * own.y / own.w;
        own.yy -= own.y * own.y / own.w;
        return own;
    }

    Sums within(const std::vector<std::size_t>& cuts) const {
        Sums all;
        for (std::size_t i = 1; i < cuts.size(); ++i) {
            const auto own = between(cuts[i - 1], cuts[i]);
            all.tt += own.tt;
            all.ty += own.ty;
            all.yy += own.yy;
        }
        return all;
    }

    double variance_with(const std::vector<std::size_t>& cuts) const {
        const auto all = within(cuts);
        return std::max(kLeastNoise * kLeastNoise,
                        (all.yy - all.ty * all.ty / all.tt) / static_cast<double>(days_->size() - cuts.size()));
    }

    std::vector<std::size_t> with_best_cut(const std::vector<std::size_t>& cuts) const {
        auto best = cuts;
        double least = kNever;
        for (std::size_t i = 1; i < cuts.size(); ++i) {
            auto tried = cuts;
            tried.insert(tried.begin() + static_cast<std::ptrdiff_t>(i), 0);
            for (tried[i] = cuts[i - 1] + kShortestLevel; tried[i] + kShortestLevel <= cuts[i]; ++tried[i]) {
                const auto all = within(tried);
                if (const double left = all.yy - all.ty * all.ty / all.tt; left < least) {
                    least = left;
                    best = tried;
                }
            }
        }
        return best;
    }

    void use(std::vector<std::size_t> cuts) {
        constexpr double kMostPersistence = 0.9;
        cuts_ = std::move(cuts);
        const auto all = within(cuts_);
        slope_ = all.ty / all.tt;
        spread_ = all.tt;
        variance_ = variance_with(cuts_);
        intercepts_.clear();
        double lagged = 0;
        double squares = 0;
        for (std::size_t i = 1; i < cuts_.size(); ++i) {
            const auto own = between(cuts_[i - 1], cuts_[i]);
            intercepts_.push_back((own.y - slope_ * own.t) / own.w);
            double before = 0;
            for (auto day = cuts_[i - 1]; day < cuts_[i]; ++day) {
                const double error =
                    std::sqrt(sums_[day + 1].w - sums_[day].w) *
                    (value_of((*days_)[day]) - intercepts_.back() - slope_ * curved((*days_)[day].time));
                lagged += error * std::exchange(before, error);
                squares += error * error;
            }
        }
        // Days that resemble their neighbours count as fewer.
        const double persistence = squares > 0 ? std::clamp(lagged / squares, 0., kMostPersistence) : 0;
        inflation_ = (1 + persistence) / (1 - persistence);
    }

    // Too many are placed first, since a rise and its fall explain little one at a time.
    void place_steps() {
        std::vector<std::size_t> cuts{0, days_->size()};
        for (std::size_t tried = 0; tried < std::min(kMostSteps, days_->size() / (3 * kShortestLevel)); ++tried) {
            cuts = with_best_cut(cuts);
        }
        use(cuts);
    }

    void prune_steps() {
        while (cuts_.size() > 2) {
            std::vector<std::size_t> best;
            double least = kNever;
            for (std::size_t i = 1; i + 1 < cuts_.size(); ++i) {
                auto fewer = cuts_;
                fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
                const double time = (*days_)[cuts_[i]].time;
                const double size = from_value(intercepts_[i] + slope_ * curved(time)) /
                                        from_value(intercepts_[i - 1] + slope_ * curved(time)) -
                                    1;
                const double loss = static_cast<double>(days_->size()) * std::log(variance_with(fewer) / variance_);
                if (const double worth = std::abs(size) < kLeastStep ? std::min(loss, step_price() / 2) : loss;
                    worth < least) {
                    least = worth;
                    best = std::move(fewer);
                }
            }
            if (least > step_price()) {
                break;
            }
            use(std::move(best));
        }
    }

    double days_from(std::size_t segment, double intercept, double target, double errors, double doubt,
                     bool with_steps = false) const {
        const auto own = between(cuts_[segment], cuts_[segment + 1]);
        const double drift = with_steps ? step_drift() : 0;
        const double step_variance = with_steps ? step_squares() / -days_->front().time : 0;
        const double goal = value_of({0, target});
        for (Seconds day = 0; day * kDay <= kFarthestForecast; ++day) {
            const auto time = static_cast<double>(day);
            const double variance = inflation_ * variance_ / own.w +
                                    std::pow(slope_error() * (curved(time) - own.t / own.w), 2) +
                                    std::pow(kLeastGrowthError * slope_ * curved(time), 2) +
                                    std::pow(is_exponential_ ? doubt : doubt * target, 2) + step_variance * time;
            if (intercept + slope_ * curved(time) + drift * time + errors * std::sqrt(variance) >= goal) {
                return time;
            }
        }
        return kNever;
    }

    const std::vector<Day>* days_;
    bool is_exponential_;
    double curve_;
    std::vector<Sums> sums_{Sums{}};  // Of the days before each.
    std::vector<std::size_t> cuts_;   // With 0 and the end.
    std::vector<double> intercepts_;
    double price_ = 0;
    double slope_ = 0;
    double spread_ = 0;
    double variance_ = 0;
    double inflation_ = 1;
};

}  // namespace inquest::usage
