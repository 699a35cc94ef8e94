#include "links/usage/trend.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "links/usage/percentile.h"

namespace inquest::usage {
namespace {

constexpr Seconds kNow = 1'798'761'600;
constexpr int kRuns = 100;

// A link with a daily and a weekly rhythm, noise by the hour, moods that last for days, steps and a few incidents.
struct SimulatedLink {
    std::mt19937 random;
    Seconds history;
    bool is_exponential = uniform(0, 1) < 0.5;
    double growth = uniform(0.02, 0.07);
    double weekend = uniform(0.3, 0.9);
    double night = uniform(0.2, 0.8);
    double noise = uniform(0.03, 0.2);
    double mood = uniform(0, 0.04);
    double flat_share = 0;  // Of teams that do not grow.
    std::map<Seconds, double> steps;

    SimulatedLink(unsigned seed, Seconds days) : random(seed), history(days * kDay) {
        for (auto left = seed % 3; left > 0; --left) {
            steps[kNow - std::llround(uniform(0.1, 0.9) * static_cast<double>(history))] =
                uniform(0, 1) < 0.7 ? uniform(1.1, 1.4) : uniform(0.7, 0.9);
        }
    }

    double uniform(double least, double most) {
        return least + (most - least) * static_cast<double>(random()) / 0x1p32;
    }
    double normal() { return std::sqrt(-2 * std::log(uniform(1e-9, 1))) * std::cos(uniform(0, 2 * std::numbers::pi)); }

    double level(Seconds time) const {
        const double months = static_cast<double>(time - kNow) / (30.44 * kDay);
        double value =
            is_exponential ? flat_share + (1 - flat_share) * std::pow(1 + growth, months) : 1 + growth * months;
        for (const auto& [at, factor] : steps) {
            value = time >= at ? value
                    : is_exponential || growth == 0
                        ? value / factor
                        : value - (factor - 1) * (1 + growth * static_cast<double>(at - kNow) / (30.44 * kDay)) / 2;
        }
        return 1e9 * std::max(0.02, value);
    }

    // Of so many hours before now, without growth or steps if `is_level`.
    std::map<Seconds, double> rates(Seconds length, bool is_level) {
        std::map<Seconds, double> all;
        double today = 0;
        double incident = 1;
        for (Seconds time = kNow - length; time < kNow; time += kHour) {
            if (time % kDay == 0) {
                today = 0.6 * today + 0.8 * mood * normal();
                incident = uniform(0, 1) < 0.01 ? 2 : 1;
            }
            const double hour = static_cast<double>(time % kDay) / kDay;
            const double rhythm = (time / kDay % 7 < 2 ? weekend : 1) *
                                  (night + (1 - night) * std::pow(std::sin(std::numbers::pi * hour), 2));
            all[time] = (is_level ? 1e9 : level(time)) * rhythm * incident * std::exp(today + noise * normal());
        }
        return all;
    }

    // The capacity that the 95th percentile reaches at that time, from a long run of the same link without growth.
    double capacity_reached_at(Seconds time) {
        std::vector<double> all;
        std::ranges::transform(rates(700 * kDay, true), std::back_inserter(all),
                               [](const auto& each) { return each.second; });
        std::ranges::sort(all);
        return all[all.size() * 95 / 100] * level(time) / 1e9;
    }
};

TEST(Trend, TheRangeHoldsTheTrueDateNineTimesInTenAndIsTypicallyNarrow) {
    int held = 0;
    std::vector<double> widths;
    for (unsigned seed = 0; seed < kRuns; ++seed) {
        SimulatedLink link(seed, 365);
        const Seconds ahead = std::llround(link.uniform(90, 540)) * kDay;
        const auto trend = trend_of(link.rates(link.history, false), link.capacity_reached_at(kNow + ahead), kNow);
        const auto crossing =
            trend.value_or(Trend{}).crossing.value_or(Trend::Crossing{0, kNow + 2 * kFarthestForecast, {}});
        const Seconds latest = crossing.latest.value_or(kNow + kFarthestForecast);
        held += crossing.earliest <= kNow + ahead && kNow + ahead <= latest ? 1 : 0;
        widths.push_back(std::abs(static_cast<double>(latest - crossing.earliest)) / static_cast<double>(ahead));
    }
    std::ranges::sort(widths);
    EXPECT_GE(held, kRuns * 9 / 10);
    EXPECT_LE(widths[kRuns / 2], 0.5);
}

TEST(Trend, AFlatLinkGetsNoDateWithOrWithoutSteps) {
    for (unsigned seed = 0; seed < kRuns; ++seed) {
        SimulatedLink link(seed, 365);
        link.growth = 0;
        const auto trend = trend_of(link.rates(link.history, false), 2e9, kNow);
        EXPECT_TRUE(trend && !trend->crossing) << seed;
    }
}

TEST(Trend, OneTeamThatGrowsOnTopOfOthersSpeedsTheLinkUp) {
    SimulatedLink link(0, 365);
    link.is_exponential = true;
    link.flat_share = 0.4;
    link.growth = 0.08;
    link.noise = 0.05;
    link.mood = 0;
    const Seconds full = kNow + 270 * kDay;
    const auto trend = trend_of(link.rates(link.history, false), link.capacity_reached_at(full), kNow);
    const auto crossing = trend.value_or(Trend{}).crossing.value_or(Trend::Crossing{});
    EXPECT_LE(crossing.earliest, full);
    EXPECT_GE(crossing.latest, full);
}

TEST(Trend, GrowthThatHasStoppedOrJustBegunIsTakenAsItIsNow) {
    const auto trend_with = [](auto level_at) {
        SimulatedLink link(0, 365);
        link.noise = 0.05;
        link.mood = 0;
        auto rates = link.rates(300 * kDay, true);
        std::ranges::for_each(
            rates, [&](auto& each) { each.second *= level_at(static_cast<double>(each.first - kNow) / kDay); });
        return trend_of(rates, 1.5e9, kNow).value_or(Trend{});
    };
    const auto stopped = trend_with([](double day) { return 1 + std::min(0., day + 120) / 250; });
    EXPECT_TRUE(stopped.bend && !stopped.crossing);
    const auto begun = trend_with([](double day) { return 0.5 + std::max(0., day + 40) / 70; });
    EXPECT_LT(begun.crossing.value_or(Trend::Crossing{kNow + kFarthestForecast}).likely, kNow + 40 * kDay);
}

TEST(Trend, ALinkThatGrowsOnlyByStepsGetsADateThatAssumesMore) {
    SimulatedLink link(0, 365);
    link.growth = 0;
    for (const Seconds days : {60, 150, 230, 300}) {
        link.steps[kNow - days * kDay] = 1.25;
    }
    const auto trend = trend_of(link.rates(link.history, false), 2e9, kNow).value_or(Trend{});
    EXPECT_GT(trend.growth_per_month, 0.03);
    EXPECT_TRUE(trend.crossing && !trend.crossing->latest);
}

TEST(Trend, ThreeWeeksAreTooFewAndAnIdleLinkHasNoGrowth) {
    SimulatedLink link(0, 21);
    EXPECT_FALSE(trend_of(link.rates(link.history, false), 2e9, kNow));
    auto idle = link.rates(60 * kDay, true);
    std::ranges::for_each(idle, [](auto& each) { each.second = 0; });
    const auto trend = trend_of(idle, 2e9, kNow);
    EXPECT_TRUE(trend && trend->level == 0 && !trend->crossing);
}

TEST(Percentile95, IsTheNearestRank) {
    auto random = SimulatedLink(1, 0).random;
    for (std::size_t count = 1; count < 300; ++count) {
        std::vector<double> samples(count);
        std::ranges::generate(samples, [&] { return static_cast<double>(random() % 3 == 0 ? 0 : random() % 50); });
        const auto found = Percentile95::of(samples);
        std::ranges::sort(samples);
        EXPECT_EQ(found, samples[(95 * count + 99) / 100 - 1]) << count;
    }
}

}  // namespace
}  // namespace inquest::usage
