#include "alerting/detect/baseline.h"

#include <cmath>
#include <random>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "alerting/detect/series.h"
#include "base/error.h"
#include "base/file.h"

namespace inquest {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

constexpr Seconds kMidnight = 1'800'057'600;

// `level_at` takes the seconds since the start. A ripple within 10% of the level repeats every 11 samples: true noise
// brings a notice of its own now and then, and tests/test_detection.py counts those.
Series rippling_series(Seconds length, Seconds step, const std::function<double(Seconds)>& level_at) {
    Series series{"latency"};
    for (Seconds time = 0; time < length; time += step) {
        series.points.push_back(
            {kMidnight + time, level_at(time) * (0.9 + 0.02 * static_cast<double>(time / step * 4 % 11))});
    }
    return series;
}

std::vector<Finding> pages_in(const Series& series) {
    auto findings = find_in_series(series).findings;
    std::erase_if(findings, [](const Finding& finding) { return finding.severity != kPage; });
    return findings;
}

TEST(Detectors, AShiftIsOnePageInAnyUnitAndEitherDirection) {
    for (const double unit : {1e-9, 1.0, 1e12, -5.0}) {
        for (const double factor : {3.0, 0.3}) {
            const auto [findings, undecided_since] = find_in_series(
                rippling_series(600, 1, [&](Seconds time) { return unit * (time >= 300 && time < 400 ? factor : 1); }));
            ASSERT_THAT(findings, testing::Not(IsEmpty()));
            EXPECT_EQ(findings[0].severity, kPage);
            EXPECT_EQ(findings[0].started_at, kMidnight + 300);
            EXPECT_EQ(findings[0].detected_at, kMidnight + 307);
            EXPECT_EQ(findings[0].ended_at, kMidnight + 400);
            EXPECT_EQ(findings.size(), 1U);
        }
    }
}

TEST(Detectors, ASpikeIsANoticeTheFirstTimeOnly) {
    const auto [findings, undecided_since] =
        find_in_series(rippling_series(1500, 1, [](Seconds time) { return time % 440 == 399 ? 50 : 1; }));
    ASSERT_THAT(findings, SizeIs(1));
    EXPECT_EQ(findings[0].severity, kNotice);
    EXPECT_EQ(findings[0].started_at, kMidnight + 399);
    EXPECT_EQ(undecided_since, std::nullopt);
}

TEST(Detectors, ASpikeInTheLastSampleIsUndecided) {
    const auto [findings, undecided_since] =
        find_in_series(rippling_series(400, 1, [](Seconds time) { return time == 399 ? 50 : 1; }));
    EXPECT_THAT(findings, IsEmpty());
    EXPECT_EQ(undecided_since, kMidnight + 399);
}

TEST(Detectors, ANightlyJobPagesUntilItIsSeasonalAndTheSameLoadAtNoonStillPages) {
    const auto pages = pages_in(rippling_series(5 * kDay, kMinute, [](Seconds time) {
        const auto hour = time % kDay / kHour;
        return hour == 2 || (hour == 12 && time > 4 * kDay) ? 5 : 1;
    }));
    std::vector<Seconds> hours;
    hours.reserve(pages.size());
    for (const auto& page : pages) {
        hours.push_back((page.started_at - kMidnight) / kHour);
    }
    EXPECT_THAT(hours, testing::ElementsAre(2, 24 + 2, 4 * 24 + 12));
}

TEST(Detectors, AShiftThatStaysBecomesUsualAndTheNextOnePagesAgain) {
    const auto pages = pages_in(rippling_series(12 * kHour, kMinute, [](Seconds time) {
        return time < kHour ? 1 : time < 11 * kHour ? 4 : 16;
    }));
    ASSERT_THAT(pages, SizeIs(2));
    EXPECT_EQ(pages[0].ended_at, kMidnight + 7 * kHour);
}

TEST(Detectors, FindingsUpToASampleDoNotDependOnLaterOnes) {
    const auto raised = [](const Series& series, Seconds until) {
        std::vector<std::string> ids;
        for (const auto& finding : find_in_series(series).findings) {
            if (finding.detected_at <= until) {
                ids.push_back(finding.id);
            }
        }
        return ids;
    };
    const auto whole = rippling_series(260, 1, [](Seconds time) { return time == 120 ? 4 : time >= 240 ? 30 : 1; });
    ASSERT_THAT(raised(whole, kAllTime.until), SizeIs(2));
    for (const int first_cut : {115, 235}) {
        for (int length = first_cut; length < first_cut + 20; ++length) {
            const Series part{whole.name, {whole.points.begin(), whole.points.begin() + length}};
            EXPECT_EQ(raised(part, kAllTime.until), raised(whole, part.points.back().time)) << length;
        }
    }
}

TEST(Baseline, StaysSmallHoweverLongAndWildItsSeries) {
    Baseline baseline({});
    std::mt19937 random(1);
    for (Seconds time = 0; time < 40 * kDay; time += 5 * kMinute) {
        baseline.add(kMidnight + time, std::exp(std::ldexp(random(), -27)));
    }
    EXPECT_LT(baseline.saved().size(), 10'000U);
}

RC_GTEST_PROP(Baseline, GoesOnAfterASaveAsIfThereHadBeenNone, (const std::vector<std::int16_t>& values)) {
    const BaselineRule rule{.novelty_step = 3};
    Baseline kept(rule);
    Baseline saved(rule);
    Seconds time = kMidnight;
    for (const auto value : values) {
        for (int repeat = 0; repeat < value % 12; ++repeat) {
            kept.add(++time, value);
            saved.add(time, value);
        }
        saved = Baseline::restored(rule, saved.saved());
    }
    RC_ASSERT(saved.saved() == kept.saved());
}

TEST(Baseline, OfTheFirstReleaseStillKnowsItsLevel) {
    // Two hundred seconds of about 5, from kMidnight on.
    auto baseline = Baseline::restored({}, read_file("tests/fixtures/baseline-format-1.bin", 100'000));
    EXPECT_NEAR(baseline.shifts().usual(), 5, 0.1);
    for (Seconds time = 200; time < 208; ++time) {
        EXPECT_EQ(baseline.add(kMidnight + time, 20).shift.has_value(), time == 207);
    }
    EXPECT_THROW(Baseline::restored({}, "\x02"), Error);
}

TEST(Finding, OfTheFirstReleaseIsReadAndWrittenAlike) {
    const auto text = read_file("tests/fixtures/finding-format-1.json", 100'000);
    const auto finding = parse_finding(text).value_or(Finding{});
    EXPECT_EQ(finding.only("server"), "10.0.0.9");
    EXPECT_EQ(finding.ended_at, 1'800'057'670);
    EXPECT_EQ(to_record(finding).body + "\n", text);
    EXPECT_EQ(parse_finding(text.substr(0, 80)), std::nullopt);
    EXPECT_EQ(parse_finding(std::string(100'000, '[')), std::nullopt);
}

}  // namespace
}  // namespace inquest
