#include "links/snmp/track.h"

#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/gaps.h"
#include "links/model/datasets.h"

namespace inquest {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr Seconds kStart = 1'800'000'000;
constexpr double kRate = 10e6;

// A switch whose true count is `sent(time)`, in seconds from kStart, and a poller that looks once a second.
class Rig {
public:
    std::function<double(double)> sent = [](double time) { return kRate * (time + 100); };
    std::function<void(double, InterfaceReading&)> alter = [](double, InterfaceReading&) {};
    double refresh = 3;
    double phase = 0.7;
    bool narrow = false;
    int polls = 0;

    void poll(int from, int to) {
        for (int second = from; second < to; ++second) {
            look(second + 0.25);
            while (track_.next_look_ns().value_or(INT64_MAX) < ns(second + 1.249)) {
                look(static_cast<double>(*track_.next_look_ns() - ns(0)) / 1e9);
            }
        }
        backfill_.move_to(tick_);
    }

    void set_poll(Seconds poll) { track_.reconfigure({.poll_ns = poll * kNsPerSecond}, 0); }

    double sum(switches::Value measure, Seconds since, Seconds until) const {
        double total = 0;
        for (const auto& [start, frame] : tick_.frames) {
            if (const auto* rows = frame.find(switches::dataset());
                rows != nullptr && start >= kStart + since && start < kStart + until) {
                total += rows->value(1, measure);
            }
        }
        return total;
    }

    double bytes(Seconds since, Seconds until) const { return sum(switches::bytes, since, until); }

    double peak() const {
        double most = 0;
        for (Seconds second = 0; second < 300; ++second) {
            most = std::max(most, bytes(second, second + 1));
        }
        return most;
    }

    Seconds watched(Seconds since, Seconds until) {
        return watched_seconds(tick_.frame().coverage, "switch:edge/wan0", {kStart + since, kStart + until});
    }

    std::vector<std::string> problems() {
        std::vector<std::string> all;
        for (const auto& interval : tick_.frame().coverage) {
            if (!interval.problem.empty() && interval.range.since > kStart) {
                all.push_back(interval.problem);
            }
        }
        return all;
    }

private:
    static std::int64_t ns(double time) { return kStart * kNsPerSecond + static_cast<std::int64_t>(time * 1e9); }

    void look(double time) {
        ++polls;
        const double as_of = refresh == 0 ? time : std::floor((time - phase) / refresh) * refresh + phase;
        const auto bytes = static_cast<std::uint64_t>(sent(as_of));
        InterfaceReading reading{.at_ns = ns(time), .uptime_ticks = 100'000 + static_cast<std::uint32_t>(time * 100)};
        reading.directions[0] = {.bytes = {0, narrow}};
        reading.directions[1] = {.bytes = {narrow ? bytes & UINT32_MAX : bytes, narrow}, .packets = {{bytes / 1000}}};
        alter(time, reading);
        if (reading.problem.empty()) {
            track_.observe(reading);
        } else {
            track_.fail(reading.at_ns, reading.problem);
        }
    }

    Backfill backfill_;
    Tick tick_{.range = {kStart + 1000, kStart + 1001}};
    CounterTrack track_{{.name = "edge"}, "wan0", kRate * 8, backfill_, ns(0)};
};

TEST(CounterTrack, GivesASteadyRateHoweverRarelyTheCountersAreRefreshed) {
    for (const double refresh : {0.0, 2.0, 3.0, 5.0, 10.0}) {
        Rig rig;
        rig.refresh = refresh;
        rig.poll(0, 100);
        for (Seconds second = 1; second < 80; ++second) {
            // The first change comes with no poll before it that could narrow its time down.
            ASSERT_NEAR(rig.bytes(second, second + 1), kRate, kRate * (second <= refresh + 1 ? 0.35 : 0.001))
                << "second " << second << " with a refresh of " << refresh;
        }
        EXPECT_EQ(rig.watched(0, 80), 79);
        EXPECT_NEAR(rig.sum(switches::packets, 20, 80), 60 * kRate / 1000, 2);
    }
}

TEST(CounterTrack, CountsThroughAChangeToAShorterPoll) {
    Rig rig;
    rig.refresh = 0;
    rig.set_poll(10);
    for (const int second : {0, 10, 20}) {
        rig.poll(second, second + 1);
    }
    rig.set_poll(1);
    rig.poll(28, 60);
    EXPECT_EQ(rig.watched(10, 50), 40);
    EXPECT_NEAR(rig.bytes(10, 50), 40 * kRate, kRate / 100);
}

// Polls and refreshes slide past each other, so that now and then a refresh is seen one poll later than the last.
TEST(CounterTrack, KnowsEveryMinuteWithinHalfAPercentWhileTheRefreshDrifts) {
    for (const double refresh : {2.99, 3.003, 3.02, 3.3, 5.01, 9.9}) {
        for (const double phase : {0.0, 0.2, 0.26, 0.7, 1.9}) {
            Rig rig;
            rig.refresh = refresh;
            rig.phase = phase;
            rig.poll(0, 300);
            double worst = 0;
            for (auto since = static_cast<Seconds>(2 * refresh + 3); since < 220; ++since) {
                worst = std::max(worst, std::abs(rig.bytes(since, since + 60) / (60 * kRate) - 1));
            }
            EXPECT_LT(worst, 0.005) << "a refresh of " << refresh << " from " << phase;
            EXPECT_LT(rig.polls, 2.1 * 300) << refresh;
        }
    }
}

TEST(CounterTrack, PollsLiveOrIdleCountersNoMoreThanItWasTold) {
    Rig live;
    live.refresh = 0;
    Rig idle;
    idle.sent = [](double time) { return 100 * (time + 100); };
    for (Rig* rig : {&live, &idle}) {
        rig->poll(0, 100);
        EXPECT_EQ(rig->polls, 100);
    }
}

TEST(CounterTrack, IsSurerOfTheEdgesOfAFullLink) {
    Rig full;
    Rig half;
    half.sent = [](double time) { return kRate / 2 * (time + 100); };
    full.poll(0, 60);
    half.poll(0, 60);
    EXPECT_LT(full.sum(switches::edge_bytes, 40, 41), 0.5 * kRate);
    EXPECT_GT(half.sum(switches::edge_bytes, 40, 41), 0.75 * kRate);
}

TEST(CounterTrack, VouchesForAQuietLinkAndPutsABurstWhereItBegan) {
    Rig rig;
    rig.sent = [](double time) { return kRate * std::clamp(time - 41, 0.0, 30.0); };
    rig.poll(0, 100);
    EXPECT_EQ(rig.watched(1, 90), 89);
    EXPECT_EQ(rig.bytes(0, 100), 30 * kRate);
    EXPECT_LT(rig.bytes(0, 41), kRate / 2);
    EXPECT_LE(rig.peak(), kRate * 1.01);
}

RC_GTEST_PROP(CounterTrack, LosesNoByteAndStaysWithinTheEdgesThatItStates, ()) {
    const auto rates = *rc::gen::container<std::vector<int>>(8, rc::gen::element(0, 0, 1, 5, 10));
    Rig rig;
    rig.refresh = *rc::gen::element(0.0, 3.0, 3.3, 5.0);
    rig.phase = *rc::gen::inRange(0, 50) / 10.0;
    rig.sent = [&](double time) {
        double total = 0;
        for (std::size_t i = 0; i < rates.size(); ++i) {
            total += rates[i] * 1e6 * std::clamp(time - 20 - 11.0 * i, 0.0, 11.0);
        }
        return total;
    };
    rig.poll(0, 150);
    RC_ASSERT(rig.bytes(0, 150) == rig.sent(150));
    RC_ASSERT(rig.watched(1, 130) == 129);
    const Seconds cut = *rc::gen::inRange(20, 110);
    const double allowed =
        std::max(rig.sum(switches::edge_bytes, cut - 1, cut), rig.sum(switches::edge_bytes, cut, cut + 1));
    RC_ASSERT(std::abs(rig.bytes(0, cut) - rig.sent(cut)) <= allowed + kRate / 2);
}

RC_GTEST_PROP(CounterTrack, BoundsItsErrorAtEverySecondOfABusyLink, ()) {
    const auto tenths = *rc::gen::container<std::vector<int>>(60, rc::gen::element(7, 9, 10, 10, 10, 10));
    Rig rig;
    rig.refresh = *rc::gen::element(3.0, 3.07, 3.3, 5.0);
    rig.phase = *rc::gen::inRange(0, 50) / 10.0;
    rig.sent = [&](double time) {
        double total = 0;
        for (std::size_t i = 0; i < tenths.size(); ++i) {
            total += kRate / 10 * tenths[i] * std::clamp(time - 10 - 1.3 * static_cast<double>(i), 0.0, 1.3);
        }
        return total;
    };
    rig.poll(0, 110);
    for (Seconds cut = 25; cut < 80; ++cut) {
        RC_ASSERT(std::abs(rig.bytes(0, cut) - rig.sent(cut)) <= rig.sum(switches::edge_bytes, cut, cut + 1));
    }
}

TEST(CounterTrack, CountsThroughTheWrapsOfA32BitCounterAndOfTheUptime) {
    Rig rig;
    rig.narrow = true;
    rig.sent = [](double time) { return 0x1p32 + kRate * (time - 30); };
    rig.alter = [](double time, InterfaceReading& reading) {
        reading.uptime_ticks = static_cast<std::uint32_t>(static_cast<std::int64_t>((time - 45) * 100));
    };
    rig.poll(0, 80);
    EXPECT_NEAR(rig.bytes(10, 70), 60 * kRate, 10);
    EXPECT_THAT(rig.problems(), testing::IsEmpty());
}

TEST(CounterTrack, MakesAGapAndNoSpikeOfEveryKindOfReset) {
    const std::map<std::string, std::function<void(InterfaceReading&)>> resets{
        {"were reset", [](InterfaceReading& r) { r.directions[1].bytes.value -= 1'200'000'000; }},
        {"restarted",
         [](InterfaceReading& r) {
             r.directions[1].bytes.value += 1'000'000'000;
             *r.uptime_ticks -= 102'900;
         }},
        {"renumbered",
         [](InterfaceReading& r) {
             r.directions[1].bytes.value += 1'000'000'000;
             r.epoch = "other";
         }},
    };
    for (const auto& reset : resets) {
        for (const bool narrow : {false, true}) {
            Rig rig;
            rig.narrow = narrow;
            rig.alter = [&](double time, InterfaceReading& reading) {
                if (time > 30) {
                    reset.second(reading);
                }
            };
            rig.poll(0, 70);
            EXPECT_THAT(rig.problems(), Contains(HasSubstr(reset.first)));
            EXPECT_LE(rig.peak(), kRate * 1.35) << reset.first;
            EXPECT_GE(rig.watched(1, 60), 54);
            EXPECT_EQ(rig.sum(switches::seconds, 0, 60), rig.watched(0, 60));
        }
    }
}

TEST(CounterTrack, BridgesOneReadingThatIsZeroStaleOrFarTooHigh) {
    for (const double factor : {0.0, 0.9, 1e6}) {
        for (const double refresh : {0.0, 3.0}) {
            for (const bool narrow : {false, true}) {
                Rig rig;
                rig.refresh = refresh;
                rig.narrow = narrow && factor < 1;
                bool done = false;
                rig.alter = [&](double time, InterfaceReading& reading) {
                    if (time > 30 && !std::exchange(done, true)) {
                        auto& value = reading.directions[1].bytes.value;
                        value = static_cast<std::uint64_t>(static_cast<double>(value) * factor);
                    }
                };
                rig.poll(0, 70);
                EXPECT_NEAR(rig.bytes(10, 60), 50 * kRate, kRate / 10) << factor << " " << refresh;
                EXPECT_THAT(rig.problems(), testing::IsEmpty());
            }
        }
    }
}

TEST(CounterTrack, MakesAGapAndNoSpikeOfCountersThatReadZeroForAWhile) {
    for (const auto zero : {TimeRange{0, 1}, TimeRange{30, 33}, TimeRange{30, 55}}) {
        for (const bool narrow : {false, true}) {
            Rig rig;
            rig.narrow = narrow;
            rig.alter = [&](double time, InterfaceReading& reading) {
                reading.bits_per_second = narrow ? 0 : 10'000'000'000;
                if (zero.contains(static_cast<Seconds>(time))) {
                    reading.directions[1] = {.bytes = {0, narrow}, .packets = {{0}}};
                }
            };
            rig.poll(0, 100);
            EXPECT_LE(rig.peak(), kRate * 1.35) << zero.until << narrow;
            EXPECT_NEAR(rig.bytes(70, 90), 20 * kRate, kRate / 10);
            EXPECT_NEAR(rig.bytes(0, 90), static_cast<double>(rig.watched(0, 90)) * kRate, 2 * kRate) << zero.until;
        }
    }
}

TEST(CounterTrack, MakesNoSpikeOfPacketsOrDiscardsThatReadZero) {
    Rig rig;
    rig.alter = [](double time, InterfaceReading& reading) {
        const bool zero = time > 30 && time < 35;
        reading.directions[1].discards = {{zero ? 0U : 5000U, true}};
        reading.directions[1].packets[0].value *= zero ? 0 : 1;
    };
    rig.poll(0, 70);
    EXPECT_EQ(rig.sum(switches::discards, 0, 70), 0);
    EXPECT_NEAR(rig.sum(switches::packets, 10, 60), 50 * kRate / 1000, 100);
}

TEST(CounterTrack, BelievesNoCounterThatOutrunsItsInterface) {
    for (const double leap : {5 * kRate, 1e12}) {
        Rig rig;
        rig.refresh = 0;
        rig.sent = [&](double time) { return kRate * (time + 100) + (time > 30 ? leap : 0); };
        rig.alter = [](double, InterfaceReading& reading) { reading.bits_per_second = 8 * kRate; };
        rig.poll(0, 70);
        EXPECT_LE(rig.peak(), kRate * 1.01);
        EXPECT_THAT(rig.problems(), testing::ElementsAre(HasSubstr("faster than the interface")));
        EXPECT_GE(rig.watched(1, 60), 56);
    }
}

TEST(CounterTrack, BelievesTheCapacityOverATunnelsNominalSpeed) {
    Rig rig;
    rig.alter = [](double, InterfaceReading& reading) { reading.bits_per_second = 100'000; };
    rig.poll(0, 70);
    EXPECT_NEAR(rig.bytes(10, 60), 50 * kRate, kRate / 10);
}

TEST(CounterTrack, MakesAGapAndNoSpikeOfCountersThatCatchUp) {
    Rig rig;
    rig.sent = [](double time) { return 0.4 * kRate * ((time > 30 && time < 90 ? 30 : time) + 100); };
    rig.poll(0, 130);
    EXPECT_LE(rig.peak(), kRate * 0.6);
    EXPECT_THAT(rig.problems(), testing::ElementsAre(HasSubstr("caught up")));
}

TEST(CounterTrack, LearnsARefreshThatIsSlowerThanItWasTold) {
    for (const double refresh : {15.0, 30.0, 60.0, 120.0}) {
        for (const double phase : {0.7, 9.0, 14.0}) {
            Rig rig;
            rig.refresh = refresh;
            rig.phase = phase;
            rig.sent = [](double time) { return 0.4 * kRate * (time + 1000); };
            const auto period = static_cast<Seconds>(refresh);
            rig.poll(0, static_cast<int>(6 * period));
            // One that is beyond all patience looks like an idle link until it has repeated.
            const Seconds learnt = 15 + (period > 60 ? 2 : 1) * period;
            for (Seconds second = period > 60 ? learnt : 1; second < 5 * period; ++second) {
                if (second > learnt || rig.watched(second, second + 1) > 0) {
                    ASSERT_NEAR(rig.bytes(second, second + 1), 0.4 * kRate, 0.04 * kRate)
                        << "second " << second << " with a refresh of " << refresh << " from " << phase;
                }
            }
            EXPECT_THAT(rig.problems(), Contains(HasSubstr("'refresh'")));
        }
    }
}

TEST(CounterTrack, LearnsTheSlowRefreshOfOneDirectionBesideALiveOne) {
    for (const double phase : {0.7, 2.0, 9.0, 29.0}) {
        Rig rig;
        rig.refresh = 30;
        rig.phase = phase;
        rig.sent = [](double time) { return 0.4 * kRate * (time + 1000); };
        rig.alter = [](double time, InterfaceReading& reading) {
            reading.directions[0].bytes.value = static_cast<std::uint64_t>(1e5 * (time + 1));
        };
        rig.poll(0, 180);
        EXPECT_LE(rig.peak(), 0.44 * kRate) << phase;
        for (Seconds second = 61; second < 145; ++second) {
            ASSERT_NEAR(rig.bytes(second, second + 1), 0.4 * kRate, 0.04 * kRate) << second << " from " << phase;
        }
    }
}

TEST(CounterTrack, KeepsASingleBurstInPlaceWhetherOrNotTheOtherDirectionMoves) {
    for (const double trickle : {0.0, 100.0}) {
        Rig rig;
        rig.refresh = 0;
        rig.sent = [](double time) { return kRate * (time > 20 ? 101 : 100); };
        rig.alter = [&](double time, InterfaceReading& reading) {
            reading.directions[0].bytes.value = static_cast<std::uint64_t>(trickle * (time + 1));
        };
        rig.poll(0, 130);
        EXPECT_EQ(rig.bytes(9, 21), kRate) << trickle;
        EXPECT_EQ(rig.watched(1, 110), 109) << trickle;
    }
}

TEST(CounterTrack, DoesNotTakeRegularBurstsForASlowRefresh) {
    Rig rig;
    rig.refresh = 0;
    rig.sent = [](double time) { return kRate * (std::min(time, 5.0) + std::floor(time / 30) + 100); };
    rig.poll(0, 200);
    EXPECT_NEAR(rig.bytes(148, 152), kRate, 1);
    EXPECT_THAT(rig.problems(), testing::IsEmpty());
}

TEST(CounterTrack, BridgesALostPollButNotASilentSwitch) {
    Rig rig;
    rig.refresh = 0;
    rig.alter = [](double time, InterfaceReading& reading) {
        reading.problem = (time > 10 && time < 12) || (time > 30 && time < 90) ? "no answer" : "";
    };
    rig.poll(0, 120);
    EXPECT_EQ(rig.watched(1, 29), 28);
    EXPECT_EQ(rig.watched(30, 90), 0);
    EXPECT_EQ(rig.watched(91, 115), 24);
    EXPECT_THAT(rig.problems(), testing::ElementsAre("no answer"));
    EXPECT_LE(rig.peak(), kRate * 1.001);
}

TEST(CounterTrack, KeepsASteadyRateWhenLostPollsHideTwoRefreshes) {
    Rig rig;
    rig.phase = 0.15;
    rig.alter = [](double time, InterfaceReading& reading) {
        reading.problem = time > 30.1 && time < 33.2 ? "no answer" : "";
    };
    rig.poll(0, 70);
    for (Seconds second = 10; second < 60; ++second) {
        EXPECT_NEAR(rig.bytes(second, second + 1), kRate, kRate / 10) << second;
    }
}

TEST(CounterTrack, MakesNoSpikeAndLosesNoByteWhilePollsAreLostAndTrafficComesAndGoes) {
    int without_a_gap = 0;
    for (unsigned seed = 0; seed < 40; ++seed) {
        std::mt19937 random(seed);
        std::vector<double> rates(6);
        std::ranges::generate(rates, [&] { return kRate * std::array{0., 0.3, 1.}[random() % 3]; });
        Rig rig;
        rig.refresh = std::array{0., 2., 3., 5.}[seed % 4];
        rig.phase = static_cast<double>(random() % 50) / 10;
        rig.sent = [&](double time) {
            double total = 0;
            for (std::size_t i = 0; i < rates.size(); ++i) {
                total += rates[i] * std::clamp(time - 10 - 15 * static_cast<double>(i), 0.0, 15.0);
            }
            return total;
        };
        rig.alter = [&](double, InterfaceReading& reading) {
            reading.bits_per_second = 8 * kRate;
            reading.problem = random() % 8 == 0 ? "no answer" : "";
        };
        rig.poll(0, 200);
        EXPECT_LE(rig.peak(), 1.25 * kRate) << seed;
        if (rig.watched(5, 120) == 115) {
            ++without_a_gap;
            EXPECT_NEAR(rig.bytes(0, 120), rig.sent(120), 1) << seed;
        }
    }
    EXPECT_GE(without_a_gap, 20);
}

TEST(CounterTrack, RefusesToGuessHowOftenA32BitCounterWrapped) {
    Backfill backfill;
    CounterTrack track({.name = "edge"}, "wan0", 100e9, backfill, 0);
    for (std::int64_t second = 1; second < 20; ++second) {
        InterfaceReading reading{.at_ns = second * kNsPerSecond};
        reading.directions[1].bytes = {static_cast<std::uint64_t>(second), true};
        track.observe(reading);
    }
    Tick tick{.range = {30, 31}};
    backfill.move_to(tick);
    EXPECT_EQ(watched_seconds(tick.frame().coverage, "*", {0, 30}), 0);
    EXPECT_THAT(tick.frame().coverage.back().problem, HasSubstr("wrap unseen"));
}

}  // namespace
}  // namespace inquest
