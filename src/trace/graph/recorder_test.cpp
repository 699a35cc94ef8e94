#include "trace/graph/recorder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "trace/graph/merge.h"

namespace inquest::trace {
namespace {

constexpr std::uint64_t kMs = 1'000'000;
constexpr LaneId kThread = 100;
constexpr LaneId kWorker = 200;

// Plays events to a recorder. A function's address is its id.
struct Stage {
    Stage() { play(EventKind::join); }

    FunctionId add(const char* name, Role role = Role::function) { return graph.add_function(name, "fs", role); }

    void play(EventKind kind, std::uint64_t value = 0, LaneId lane = kThread) {
        const Event event{now_ns += 100, value, lane, kind};
        recorder.record({&event, 1});
    }

    void call(FunctionId function, const std::function<void()>& body = [] {}, LaneId lane = kThread) {
        play(EventKind::enter, function, lane);
        body();
        play(EventKind::leave, function, lane);
    }

    void pause(EventKind why, std::uint64_t ns) {
        play(why);
        now_ns += ns;
        play(EventKind::wake, 1);
        play(EventKind::run);
    }

    void calm_reads(int count) {
        for (int turn = 0; turn < count; ++turn) {
            call(outer, [&] { call(inner); });
        }
    }

    std::vector<std::string> edges() const {
        std::vector<std::string> found;
        for (const Edge& edge : graph.edges()) {
            found.push_back(graph.functions[edge.caller].name + (edge.async ? "~" : ">") +
                            graph.functions[edge.callee].name + " " + std::to_string(edge.calls));
        }
        return found;
    }

    std::vector<Anomaly> anomalies() { return judge.confirmed_by(UINT64_MAX); }

    CallGraph graph;
    Judge judge{kMs};
    FunctionId outer = add("outer");
    FunctionId inner = add("inner");
    FunctionId read = add("read()", Role::system_call);
    FunctionId disk = add("waiting for the disk", Role::wait);
    Recorder recorder{graph,
                      judge,
                      {.function_at = [](std::uint64_t address) { return static_cast<FunctionId>(address); },
                       .system_call = [this](std::uint64_t) { return read; },
                       .wait = [this](std::uint64_t) { return disk; }}};
    std::uint64_t now_ns = kMs;
};

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Recorder, SplitsACallsTimeBetweenItselfAndItsCallees) {
    Stage stage;
    stage.call(stage.outer, [&] { stage.call(stage.inner, [&] { stage.now_ns += 5000; }); });

    EXPECT_EQ(stage.graph.functions[stage.outer].times.total_ns, 5300U);
    EXPECT_EQ(stage.graph.functions[stage.outer].times.self_ns, 200U);
    EXPECT_THAT(stage.edges(), ElementsAre("outer>inner 1"));
}

TEST(Recorder, CountsTheTimeOfARecursiveCallOnce) {
    Stage stage;
    stage.call(stage.outer, [&] { stage.call(stage.outer, [&] { stage.now_ns += 5000; }); });

    EXPECT_EQ(stage.graph.functions[stage.outer].times.calls, 2U);
    EXPECT_EQ(stage.graph.functions[stage.outer].times.total_ns, 5300U);
}

TEST(Recorder, CountsAMissedExitAndKeepsLaterCallsOutOfIt) {
    Stage stage;
    stage.play(EventKind::system_call_enter);
    stage.play(EventKind::enter, stage.outer);
    stage.play(EventKind::system_call_leave);
    stage.call(stage.inner);

    EXPECT_EQ(stage.graph.missed_exits, 1U);
    EXPECT_THAT(stage.edges(), ElementsAre("read()>outer 1"));
}

TEST(Recorder, InventsNoEdgeOrDurationAcrossLostEvents) {
    for (const EventKind gap : {EventKind::gap, EventKind::gap_all}) {
        Stage stage;
        stage.call(stage.outer, [&] {
            stage.play(gap);
            stage.call(stage.inner);
        });
        EXPECT_THAT(stage.edges(), IsEmpty());
        EXPECT_EQ(stage.graph.functions[stage.outer].latencies.count(), 0U);
    }
}

TEST(Recorder, TakesAWorkersCallsOnlyWhileItDoesTheTargetsWork) {
    Stage stage;
    stage.call(stage.outer, [&] { stage.play(EventKind::give, 7); });
    stage.call(stage.inner, [] {}, kWorker);
    stage.play(EventKind::take_work, 7, kWorker);
    stage.call(stage.inner, [] {}, kWorker);
    stage.play(EventKind::release, 0, kWorker);
    stage.call(stage.inner, [] {}, kWorker);

    EXPECT_THAT(stage.edges(), ElementsAre("outer~inner 1"));
    EXPECT_EQ(stage.graph.functions[stage.inner].times.calls, 1U);
}

TEST(Recorder, KeepsTheTreeSmallWhenWorkQueuesItselfForEver) {
    Stage stage;
    for (int turn = 0; turn < 1000; ++turn) {
        stage.play(EventKind::take_work, 7, kWorker);
        stage.call(stage.inner, [&] { stage.play(EventKind::give, 7, kWorker); }, kWorker);
        stage.play(EventKind::release, 0, kWorker);
    }
    EXPECT_EQ(stage.graph.nodes.size(), 3U);
}

TEST(Recorder, DropsAHotLeafButNeverAnEntryPoint) {
    Stage stage;
    stage.calm_reads(100'000);

    EXPECT_THAT(stage.recorder.drop_hot_functions(), ElementsAre(stage.inner));
    stage.calm_reads(50'000);
    EXPECT_EQ(stage.graph.functions[stage.inner].times.calls, 100'000U);
    EXPECT_EQ(stage.graph.functions[stage.outer].times.calls, 150'000U);
    EXPECT_EQ(stage.graph.spans.size(), CallGraph::kMostSpans);
}

TEST(Recorder, KeepsAWaitForACpuOutOfOwnTimeAndHistogram) {
    Stage stage;
    stage.call(stage.outer, [&] { stage.call(stage.inner, [&] { stage.pause(EventKind::preempt, 50 * kMs); }); });
    const Function& inner = stage.graph.functions[stage.inner];

    EXPECT_EQ(inner.times.runnable_ns / kMs, 50U);
    EXPECT_LT(inner.times.self_ns + inner.longest_ns + stage.graph.functions[stage.outer].times.self_ns, 1000U);
}

TEST(Recorder, CountsAPacketsReceiptOnceThoughItRunsInsideTheSender) {
    Stage stage;
    stage.call(stage.outer, [&] {
        stage.play(EventKind::give, 7);
        stage.play(EventKind::take_packet, 7, kFirstInterruptLane);
        stage.call(stage.inner, [&] { stage.now_ns += kMs; }, kFirstInterruptLane);
        stage.play(EventKind::release, kThread, kFirstInterruptLane);
    });

    EXPECT_GE(stage.graph.functions[stage.inner].times.self_ns, kMs);
    EXPECT_LT(stage.graph.functions[stage.outer].times.total_ns, 1000U);
}

// One event at a time, no call can be seen to be a repeat.
RC_GTEST_PROP(Recorder, SumsRepeatedCallsAsItWouldOneByOne, ()) {
    Stage whole;
    Stage single;
    std::vector<Event> events;
    const auto add = [&](EventKind kind, std::uint64_t value = 0) {
        events.push_back({whole.now_ns += *rc::gen::inRange<std::uint64_t>(1, 3000), value, kThread, kind});
    };
    for (int turn = 0; turn < 150; ++turn) {
        const auto way = *rc::gen::inRange(0, 8);
        add(EventKind::system_call_enter);
        add(EventKind::enter, whole.outer);
        for (const FunctionId callee : {whole.inner, way == 1 ? whole.outer : whole.inner}) {
            add(EventKind::enter, callee);
            whole.now_ns += way == 2 ? 600'000 : 0;
            add(EventKind::leave, callee);
        }
        if (way == 3) {
            add(EventKind::preempt);
            add(EventKind::run);
        }
        add(EventKind::leave, whole.outer);
        add(EventKind::system_call_leave);
    }
    whole.recorder.record(events);
    for (const Event& event : events) {
        single.recorder.record({&event, 1});
    }
    const auto figures = [](const Stage& stage) {
        std::vector<std::uint64_t> all{stage.graph.spans.size()};
        for (const FunctionId id : {stage.outer, stage.inner, stage.read}) {
            const Function& one = stage.graph.functions[id];
            all.insert(all.end(), {one.times.calls, one.times.total_ns, one.times.self_ns, one.longest_ns,
                                   one.latencies.count_from(2000), stage.judge.usual(id).count_from(2000)});
        }
        for (const CallNode& node : stage.graph.nodes) {
            all.insert(all.end(), {node.times.calls, node.times.total_ns, node.times.self_ns});
        }
        for (const Edge& edge : stage.graph.edges()) {
            all.insert(all.end(), {edge.calls, edge.total_ns});
        }
        return all;
    };
    RC_ASSERT(figures(whole) == figures(single));
}

TEST(Anomalies, ASlowCallHasItsTimelineAndItsFunctionAUsualOne) {
    Stage stage;
    stage.calm_reads(100);
    stage.call(stage.outer, [&] {
        stage.call(stage.inner);
        stage.pause(EventKind::sleep, 20 * kMs);
    });
    const auto names = [](const Timeline& timeline) {
        std::vector<std::string> all;
        std::ranges::transform(timeline, std::back_inserter(all), &TimelineRow::name);
        return all;
    };
    const auto anomalies = stage.anomalies();

    ASSERT_EQ(anomalies.size(), 1U);
    EXPECT_EQ(anomalies[0].waited_for, stage.disk);
    EXPECT_THAT(names(anomalies[0].timeline),
                ElementsAre("outer", "inner", "waiting for the disk", "waiting for a CPU"));
    EXPECT_THAT(names(stage.graph.functions[stage.outer].usual_call), ElementsAre("outer", "inner"));
}

TEST(Anomalies, AFewSlowCallsInTheBaselineExcuseAFewButNotAll) {
    for (const auto [slow_calls, flagged] : {std::pair{3U, 0U}, {40U, 40U}}) {
        Stage stage;
        Latencies usual;
        usual.add(70'000, 197);
        usual.add(9 * kMs, 3);
        stage.judge.fix_usual(stage.inner, usual);
        std::size_t found = 0;
        for (unsigned turn = 0; turn < slow_calls; ++turn) {
            stage.call(stage.inner, [&] { stage.pause(EventKind::sleep, 10 * kMs); });
            found += stage.anomalies().size();
        }
        EXPECT_EQ(found, flagged);
    }
}

TEST(Anomalies, ACallerThatIsSlowBesidesDoesNotListItsCalleesDelayAgain) {
    Stage stage;
    for (int turn = 0; turn < 100; ++turn) {
        stage.call(stage.outer, [&] { stage.call(stage.inner, [&] { stage.now_ns += 900'000; }); });
    }
    stage.call(stage.outer, [&] {
        stage.call(stage.inner, [&] { stage.pause(EventKind::sleep, 10 * kMs); });
        stage.pause(EventKind::sleep, 9 * kMs + 500'000);
    });
    const auto anomalies = stage.anomalies();

    ASSERT_EQ(anomalies.size(), 2U);
    EXPECT_EQ(anomalies[0].function, stage.inner);
    EXPECT_EQ(anomalies[1].function, stage.outer);
}

TEST(Anomalies, OneDelayIsBlamedOnceOnTheDeepestCall) {
    Stage stage;
    stage.calm_reads(100);
    stage.call(stage.outer, [&] { stage.call(stage.inner, [&] { stage.pause(EventKind::sleep, 20 * kMs); }); });

    const auto found = stage.anomalies();
    ASSERT_EQ(found.size(), 1U);
    EXPECT_THAT(stage.graph.path(found[0]), ElementsAre(stage.outer, stage.inner));
    EXPECT_TRUE(found[0].waited());
    EXPECT_NEAR(found[0].usual_ns, 100, 13);
}

TEST(Anomalies, ACallThatWasNeverSeenBeforeCanTakeTheBlame) {
    Stage stage;
    const auto novel = stage.add("novel");
    stage.calm_reads(100);
    stage.call(stage.outer, [&] { stage.call(novel, [&] { stage.now_ns += 20 * kMs; }); });

    const auto found = stage.anomalies();
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(found[0].function, novel);
    EXPECT_FALSE(found[0].waited());
}

TEST(Anomalies, WaitingForACpuIsNotTheFunctionsFault) {
    Stage stage;
    stage.calm_reads(100);
    stage.call(stage.inner, [&] { stage.pause(EventKind::preempt, 500 * kMs); });

    EXPECT_THAT(stage.anomalies(), IsEmpty());
    EXPECT_GE(stage.graph.runnable_ns, 500 * kMs);
}

TEST(Anomalies, ABurstOfDelaysIsFlaggedToItsEndButALastingChangeBecomesUsual) {
    Stage stage;
    stage.calm_reads(200);
    const auto delays = [&](int count) {
        for (int turn = 0; turn < count; ++turn) {
            stage.call(stage.outer, [&] { stage.call(stage.inner, [&] { stage.pause(EventKind::sleep, 50 * kMs); }); });
        }
        return stage.anomalies().size();
    };
    EXPECT_EQ(delays(80), 80U);
    EXPECT_EQ(delays(100), 20U) << "the caller must not begin to flag what its callee has accepted";
    EXPECT_EQ(delays(100), 0U);
}

TEST(Anomalies, ARareCacheMissIsUsualButASlowOneIsNot) {
    Stage stage;
    const auto fetch = stage.add("fetch");
    const auto miss = [&](std::uint64_t ns) {
        stage.call(stage.outer, [&] {
            stage.call(fetch);
            stage.pause(EventKind::sleep, ns);
        });
    };
    for (int turn = 0; turn < 20; ++turn) {
        stage.calm_reads(500);
        miss(8 * kMs);
    }
    EXPECT_THAT(stage.anomalies(), IsEmpty());
    miss(200 * kMs);
    EXPECT_EQ(stage.anomalies().size(), 1U);
}

TEST(Anomalies, ACacheMissIsUsualForTheCallersAboveItToo) {
    Stage stage;
    const auto fetch = stage.add("fetch");
    // The caller has a profile before the callee has one.
    for (int turn = 0; turn < 100; ++turn) {
        stage.call(stage.outer);
    }
    for (int turn = 0; turn < 20; ++turn) {
        stage.calm_reads(11);
        stage.call(stage.outer, [&] {
            stage.call(stage.inner, [&] {
                stage.call(fetch);
                stage.pause(EventKind::sleep, 20 * kMs);
            });
        });
    }
    EXPECT_THAT(stage.anomalies(), IsEmpty());
}

TEST(Anomalies, ADelayIsNoCacheMissThoughOnlyDelaysReachTheScheduler) {
    Stage stage;
    const auto schedule = stage.graph.add_function("schedule", "sched", Role::function);
    for (int turn = 0; turn < 20; ++turn) {
        stage.calm_reads(40);
        stage.call(stage.outer, [&] {
            stage.call(stage.inner);
            stage.call(schedule, [&] { stage.pause(EventKind::sleep, 20 * kMs); });
        });
    }
    const auto found = stage.anomalies();
    ASSERT_EQ(found.size(), 20U);
    EXPECT_THAT(stage.graph.path(found[0]), ElementsAre(stage.outer, schedule));
}

TEST(Anomalies, ALoopIsNotSlowForWhatItsProbesCostButIsWhenItTakesLong) {
    Stage stage;
    stage.calm_reads(100);
    const auto loop = [&](int turns) {
        stage.call(stage.outer, [&] {
            for (int turn = 0; turn < turns; ++turn) {
                stage.call(stage.inner, [&] { stage.now_ns += 800; });
            }
        });
        return stage.anomalies().size();
    };
    EXPECT_EQ(loop(3'000), 0U);
    EXPECT_EQ(loop(30'000), 1U);
}

TEST(Anomalies, StallsThatHitAnyFunctionAreTheMachinesAndHideNoLongerDelay) {
    Stage stage;
    for (const char* name : {"a", "b", "c", "d"}) {
        const auto function = stage.add(name);
        for (int turn = 0; turn < 100; ++turn) {
            stage.call(function, [&] { stage.now_ns += turn == 99 ? 4 * kMs : 0; });
        }
    }
    stage.calm_reads(100);
    stage.call(stage.inner, [&] { stage.pause(EventKind::sleep, 20 * kMs); });

    EXPECT_EQ(stage.anomalies().size(), 1U);
    EXPECT_EQ(stage.judge.machine_stalls(), 4U);
}

RC_GTEST_PROP(Recorder, KeepsItsSumsStraightWhateverEventsCome, (const std::vector<std::uint16_t>& draws)) {
    Stage stage;
    for (const auto draw : draws) {
        const auto kind = static_cast<EventKind>(draw % 2 == 0 ? draw / 2 % 2 : draw / 2 % 17);
        stage.play(kind, stage.outer + (draw / 64 % 2), draw / 128 % 4 == 0 ? kWorker : kThread);
    }
    stage.recorder.finish(stage.now_ns);

    std::vector<std::uint64_t> in_tree(stage.graph.functions.size());
    for (const CallNode& node : stage.graph.nodes) {
        in_tree[node.function] += node.times.calls;
    }
    for (FunctionId id = 0; id < in_tree.size(); ++id) {
        const Times& times = stage.graph.functions[id].times;
        RC_ASSERT(times.calls == in_tree[id]);
        RC_ASSERT(times.waited_ns <= times.total_ns);
        RC_ASSERT(times.self_ns <= 2 * stage.now_ns);
    }
}

RC_GTEST_PROP(Latencies, GivesAMedianWithinAnEighth, (std::uint32_t duration_ns)) {
    Latencies latencies;
    latencies.add(duration_ns);
    const auto median = static_cast<double>(latencies.quantile_ns(0.5));
    RC_ASSERT(std::abs(median - duration_ns) <= duration_ns / 8.0);
}

RC_GTEST_PROP(Merge, SortsWhatIsDueAndKeepsTheRest,
              (std::vector<std::vector<std::uint8_t>> times, std::uint8_t until)) {
    std::vector<std::vector<Event>> streams;
    std::size_t due = 0;
    std::size_t later = 0;
    for (auto& stream : times) {
        std::ranges::sort(stream);
        streams.emplace_back();
        for (const auto time : stream) {
            streams.back().push_back({.time_ns = time});
            ++(time <= until ? due : later);
        }
    }
    std::vector<Event> merged;
    merge_streams(streams, until, merged);

    RC_ASSERT(merged.size() == due);
    RC_ASSERT(std::ranges::is_sorted(merged, {}, &Event::time_ns));
    for (const auto& stream : streams) {
        later -= stream.size();
    }
    RC_ASSERT(later == 0U);
}

}  // namespace
}  // namespace inquest::trace
