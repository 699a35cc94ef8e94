#include "links/usage/trend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "links/usage/percentile.h"
#include "links/usage/trend_fit.h"

namespace inquest::usage {
namespace {

constexpr std::size_t kLeastHoursOfDay = 18;

// In standard errors: the width of a range, and what counts as beyond doubt.
constexpr double kRange = 2.1;
constexpr double kBeyondDoubt = 3.5;
constexpr double kLikely = 2.5;

double in_days(Seconds length) {
    return static_cast<double>(length) / kDay;
}

std::map<Seconds, double> daily_peaks(const std::map<Seconds, double>& rates) {
    std::map<Seconds, std::vector<double>> by_day;
    for (const auto& [hour, rate] : rates) {
        by_day[hour / kDay].push_back(rate);
    }
    std::map<Seconds, double> peaks;
    for (const auto& [day, own] : by_day) {
        if (own.size() >= kLeastHoursOfDay) {
            peaks[day] = Percentile95::of(own).value_or(0);
        }
    }
    return peaks;
}

// Each day is divided by what its weekday usually has. Quiet weekdays say little of the peak, and are left out.
std::vector<Day> without_weekly_rhythm(const std::map<Seconds, double>& peaks, Seconds now) {
    constexpr double kQuiet = 0.6;
    std::array<std::vector<double>, 7> ratios;
    for (const auto& [day, peak] : peaks) {
        double highest = 0;
        std::for_each(peaks.lower_bound(day - 3), peaks.upper_bound(day + 3),
                      [&](const auto& near) { highest = std::max(highest, near.second); });
        ratios.at(day % 7).push_back(highest > 0 ? peak / highest : 0);
    }
    std::array<double, 7> factors{};
    std::ranges::transform(ratios, factors.begin(), [](const auto& own) { return own.empty() ? 0 : median(own); });
    std::vector<Day> days;
    for (const auto& [day, peak] : peaks) {
        if (const double factor = factors.at(day % 7); peak > 0 && factor > kQuiet * std::ranges::max(factors)) {
            days.push_back({in_days(day * kDay + kDay / 2 - now), peak / factor});
        }
    }
    return days;
}

// One day's incident or outage is no level.
std::vector<Day> without_outliers(const std::vector<Day>& days) {
    constexpr std::size_t kAround = 3;
    constexpr double kFarOff = 7;  // In median deviations.
    std::vector<double> deviations;
    for (std::size_t i = 0; i < days.size(); ++i) {
        std::vector<double> near;
        for (auto j = i - std::min(i, kAround); j < std::min(days.size(), i + kAround + 1); ++j) {
            if (j != i) {
                near.push_back(days[j].peak);
            }
        }
        deviations.push_back(std::abs(std::log(days[i].peak / median(near))));
    }
    const double usual = std::max(kLeastNoise, median(deviations));
    std::vector<Day> kept;
    for (std::size_t i = 0; i < days.size(); ++i) {
        if (deviations[i] <= kFarOff * usual) {
            kept.push_back(days[i]);
        }
    }
    return kept;
}

// The smaller the better. To compare two fits, give both the same inflation.
double misfit_of(double squares, std::size_t steps, std::size_t days, double inflation) {
    const auto count = static_cast<double>(days);
    return count * std::log(std::max(squares / count, kLeastNoise * kLeastNoise)) / inflation +
           kSureStep * std::log(count) * static_cast<double>(steps);
}

// The best first. Unless the past tells them apart, the future may have any of them.
std::vector<Fit> plausible_shapes(const std::vector<Day>& days) {
    constexpr double kClearlyWorse = 4;
    constexpr double kPriceOfCurve = 3;
    constexpr std::array kMonthlyCurves{0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.1, 0.12, 0.15};
    std::vector shapes{Fit(days, false), Fit(days, true)};
    const double inflation = std::min(shapes[0].pruned(kSureStep).inflation(), shapes[1].pruned(kSureStep).inflation());
    for (const double curve : kMonthlyCurves) {
        shapes.emplace_back(days, false, curve / kDaysInMonth);
    }
    std::multimap<double, std::size_t> by_misfit;
    for (std::size_t i = 0; i < shapes.size(); ++i) {
        const auto fit = shapes[i].pruned(kSureStep);
        by_misfit.emplace(
            misfit_of(fit.squares(), fit.step_count(), days.size(), inflation) + (i < 2 ? 0 : kPriceOfCurve), i);
    }
    std::vector<Fit> plausible;
    for (const auto& [misfit, i] : by_misfit) {
        if (misfit <= by_misfit.begin()->first + kClearlyWorse) {
            plausible.push_back(shapes[i]);
        }
    }
    return plausible;
}

// How the 95th percentile of all hours lies to the fitted peaks of the days, and the doubt of that as a share. The
// doubt comes from how much single weeks differ.
std::pair<double, double> percentile_over_fit(const std::map<Seconds, double>& rates, const Fit& fit, Seconds now) {
    constexpr Seconds kWeekLength = 7 * kDay;
    constexpr Seconds kMostWeeks = 26;
    constexpr double kLeastDoubt = 0.005;
    const Seconds until = rates.rbegin()->first + kHour;
    const Seconds weeks = std::clamp<Seconds>((until - rates.begin()->first) / kWeekLength, 1, kMostWeeks);
    std::vector<double> ratios;
    std::map<Seconds, std::vector<double>> by_week;
    for (auto hour = rates.lower_bound(until - weeks * kWeekLength); hour != rates.end(); ++hour) {
        ratios.push_back(hour->second / fit.level_at(in_days(hour->first - now)));
        by_week[(until - kHour - hour->first) / kWeekLength].push_back(ratios.back());
    }
    const double ratio = Percentile95::of(ratios).value_or(1);
    std::vector<double> deviations;
    std::ranges::transform(by_week, std::back_inserter(deviations), [&](const auto& week) {
        return std::abs(Percentile95::of(week.second).value_or(0) / ratio - 1);
    });
    constexpr double kDeviationsInSigma = 1.48;
    return {ratio, std::max(kLeastDoubt, kDeviationsInSigma * median(deviations) /
                                             std::sqrt(static_cast<double>(deviations.size())))};
}

// Growth that has stopped or begun would be fitted as a run of steps. If two slopes explain the past clearly better
// than one, only the days of the second count.
std::vector<Day> since_last_bend(const std::vector<Day>& days) {
    constexpr std::size_t kLeastPart = 5 * kShortestLevel;
    constexpr double kPriceOfBend = 10;  // Beyond that of a step.
    const auto whole = plausible_shapes(days).front().pruned(kSureStep);
    auto kept = days;
    double best_gain = kPriceOfBend;
    for (std::size_t recent = kLeastPart; recent + kLeastPart <= days.size(); recent += recent / 6) {
        const auto bend = days.end() - static_cast<std::ptrdiff_t>(recent);
        const std::vector before(days.begin(), bend);
        const std::vector after(bend, days.end());
        const auto first = Fit(before, false).pruned(kSureStep);
        const auto second = Fit(after, false).pruned(kSureStep);
        const double inflation = std::min(whole.inflation(), std::max(first.inflation(), second.inflation()));
        const double gain = misfit_of(whole.squares(), whole.step_count(), days.size(), inflation) -
                            misfit_of(first.squares() + second.squares(), first.step_count() + second.step_count() + 1,
                                      days.size(), inflation);
        if (gain > best_gain) {
            best_gain = gain;
            kept = after;
        }
    }
    return kept;
}

}  // namespace

std::optional<Trend> trend_of(std::map<Seconds, double> rates, std::optional<double> capacity, Seconds now) {
    const auto peaks = daily_peaks(rates);
    if (peaks.size() < kLeastDays) {
        return std::nullopt;
    }
    auto days = without_weekly_rhythm(peaks, now);
    days = days.size() < 2 ? days : without_outliers(days);
    if (days.size() < kShortestLevel) {
        std::vector<double> all;
        std::ranges::transform(rates, std::back_inserter(all), [](const auto& each) { return each.second; });
        return Trend{Percentile95::of(all).value_or(0)};
    }
    std::optional<Seconds> bend;
    if (auto recent = since_last_bend(days); recent.size() < days.size()) {
        days = std::move(recent);
        bend = round_down(now + std::llround(days.front().time * kDay), kDay);
        rates.erase(rates.begin(), rates.lower_bound(*bend));
    }
    const auto shapes = plausible_shapes(days);
    std::vector<Fit> fits;
    std::ranges::transform(shapes, std::back_inserter(fits), [](const Fit& shape) { return shape.pruned(kSureStep); });
    // A step that went unseen would pass for growth.
    fits.push_back(shapes.front().pruned(kPossibleStep));
    const Fit& best = fits.front();
    Trend trend{
        percentile_over_fit(rates, best, now).first * best.level_at(0), best.growth_per_month(),
        (best.is_rising(kBeyondDoubt) && Fit(days, true).pruned(kConceivableStep).is_rising(kLikely)) ||
            (best.keeps_stepping() && best.growth_per_month() > kLeastGrowth && best.slope() > -best.slope_error())};
    trend.is_shrinking = best.slope() < -kBeyondDoubt * best.slope_error() && trend.growth_per_month < -kLeastGrowth;
    trend.is_unsettled = best.is_unsettled();
    trend.bend = bend;
    for (const double time : best.keeps_stepping() ? std::vector<double>{} : best.step_times()) {
        trend.steps.push_back(now + std::llround(time * kDay));
    }
    if (!capacity || !(trend.level > 0)) {
        return trend;
    }
    if (trend.level >= *capacity) {
        trend.crossing = {now, now, now};
        return trend;
    }
    const auto days_until = [&](const Fit& fit, double errors) {
        const auto [ratio, doubt] = percentile_over_fit(rates, fit, now);
        return fit.days_until(*capacity / ratio, errors, doubt);
    };
    const double likely = days_until(best, 0);
    if (!trend.is_rising || likely == kNever) {
        return trend;
    }
    double earliest = likely;
    double latest = likely;
    for (const auto& fit : fits) {
        earliest = std::min(earliest, days_until(fit, kRange));
        latest = std::max(latest, days_until(fit, -kRange));
    }
    const auto date = [&](double ahead) { return now + std::llround(ahead * kDay); };
    trend.crossing = {date(likely), date(std::max(0., earliest - 1)),
                      latest == kNever ? std::nullopt : std::optional(date(latest + 1))};
    return trend;
}

}  // namespace inquest::usage
