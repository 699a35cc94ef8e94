#include "core/query.h"

#include <cstdlib>
#include <ctime>

#include <gtest/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

constexpr Seconds kAskedAt = 1'798'190'040;

TEST(Query, LooksBackTenMinutesFromItsEndAndIncludesTheRunningSecond) {
    EXPECT_EQ(parse_query("who", {}, kAskedAt).range, (TimeRange{kAskedAt - 600, kAskedAt + 1}));
    EXPECT_EQ(parse_query("who", {{"until", "1h"}}, kAskedAt).range, (TimeRange{kAskedAt - 4200, kAskedAt - 3600}));
}

TEST(Query, RunsUpToNowIfItsEndIsATimeOfDayThatIsStillToCome) {
    ::setenv("TZ", "UTC0", 1);
    ::tzset();
    const Seconds midnight = round_down(kAskedAt, kDay);
    const auto at = [&](Seconds hour, const char* since, const char* until) {
        const auto range = parse_query("who", {{"since", since}, {"until", until}}, midnight + hour * kHour).range;
        return TimeRange{range.since - midnight, range.until - midnight};
    };
    EXPECT_EQ(at(12, "09:00", "17:00"), (TimeRange{9 * kHour, 12 * kHour + 1}));
    EXPECT_EQ(at(18, "09:00", "17:00"), (TimeRange{9 * kHour, 17 * kHour}));
    EXPECT_EQ(at(8, "09:00", "17:00"), (TimeRange{-15 * kHour, -7 * kHour}));
    EXPECT_EQ(at(23, "22:00", "02:00"), (TimeRange{22 * kHour, 23 * kHour + 1}));
    EXPECT_EQ(at(12, "22:00", "02:00"), (TimeRange{-2 * kHour, 2 * kHour}));
    EXPECT_THROW(at(12, "1h", "09:00"), Error);
}

TEST(Query, MeansTheSameWhenItIsPassedOnOrPasted) {
    const auto query = parse_query(
        "who",
        {{"by", "user, job"}, {"by", "user"}, {"where", "job!=a=b *"}, {"limit", "0"}, {"every", "1m"}, {"link", "x"}},
        kAskedAt);
    EXPECT_EQ(query.where, (std::vector<Condition>{{"job", "a=b *", true}}));
    EXPECT_EQ(parse_query("who", to_parameters(query), kAskedAt), query);
    EXPECT_EQ(command_line(query),
              "inquest who --link x --since 2026-12-25T09:04:00Z --until 2026-12-25T09:14:01Z --by user,job "
              "--where 'job!=a=b *' --limit 0 --every 60s");
}

TEST(Query, RefusesWhatItCannotMean) {
    for (const auto& parameters : std::vector<Parameters>{{{"since", "1m"}, {"until", "2m"}},
                                                          {{"where", "alice"}},
                                                          {{"by", "user,"}},
                                                          {{"limit", "-1"}},
                                                          {{"every", "1500ms"}},
                                                          {{"since", "2d"}, {"every", "1s"}},
                                                          Parameters(101, {"where", "a=b"})}) {
        EXPECT_THROW(parse_query("who", parameters, kAskedAt), Error) << parameters[0].second;
    }
}

}  // namespace
}  // namespace inquest
