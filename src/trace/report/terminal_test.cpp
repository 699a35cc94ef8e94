#include "trace/report/terminal.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "trace/report/files.h"
#include "trace/report/workflow.h"

namespace inquest::trace {
namespace {

constexpr std::uint64_t kMs = 1'000'000;

struct Made {
    // A system call over a chain of functions, of which the last has all the time.
    std::vector<NodeId> chain(const char* call, std::size_t depth, std::uint64_t calls, std::uint64_t total_ns) {
        std::vector<NodeId> nodes;
        for (NodeId node = kRootNode; nodes.size() <= depth; nodes.push_back(node)) {
            const auto id = nodes.empty()
                                ? graph.add_function(call, "syscall", Role::system_call)
                                : graph.add_function(call + std::to_string(nodes.size()), "fs", Role::function);
            node = graph.child(node, id);
            graph.nodes[node].times =
                graph.functions[id].times = {calls, total_ns, nodes.size() == depth ? total_ns : 0};
        }
        run.duration_ns += total_ns;
        return nodes;
    }

    void slow(NodeId node, std::uint64_t ns, FunctionId usual_of) {
        graph.add_anomaly({.function = graph.nodes[node].function,
                           .node = node,
                           .duration_ns = ns + (30 * kMs),
                           .waited_ns = ns,
                           .usual_ns = 492'000,
                           .usual_of = usual_of});
    }

    std::string text() const { return terminal_summary(run, 40); }

    CallGraph graph;
    Judge judge{kMs};
    Run run{.graph = graph, .judge = judge, .subsystems = "fs", .target = "tar", .exit_status = 0};
};

using testing::HasSubstr;

TEST(Workflow, HoldsTheHeavyWorkWhateverBlipsAndDeepLightCallsThereAre) {
    Made made;
    const auto open = made.chain("open()", 30, 1, 20 * kMs);
    for (int blip = 0; blip < 10; ++blip) {
        const auto nodes = made.chain("stat()", 8, 1, 2 * kMs);
        made.slow(nodes.back(), kMs, 0);
    }
    const auto write = made.chain("write()", 12, 2000, 300 * kMs);
    const auto read = made.chain("read()", 12, 2000, 200 * kMs);
    auto first = workflow_of(made.graph).nodes;
    first.resize(36);

    EXPECT_THAT(first, testing::IsSupersetOf(write));
    EXPECT_THAT(first, testing::IsSupersetOf(read));
    EXPECT_THAT(first, testing::Contains(open[0]));
    EXPECT_LT(made.text().find("write()\n"), made.text().find("read()\n"));
}

TEST(SlowCalls, LongDelaysAndBlipsGetALineEachWithoutTheirWaitForACpu) {
    Made made;
    const auto nodes = made.chain("read()", 2, 9, 3000 * kMs);
    for (const std::uint64_t ms : {5, 1150, 6, 1100}) {
        made.slow(nodes[2], ms * kMs, made.graph.nodes[nodes[ms < 10 ? 2 : 1]].function);
    }

    EXPECT_THAT(made.text(), HasSubstr("2 x read()2 waited 1.10 s to 1.15 s; its caller read()1 usually takes 492 us"));
    EXPECT_THAT(made.text(), HasSubstr("2 x read()2 waited 5.00 ms to 6.00 ms; it usually takes 492 us"));
    EXPECT_THAT(made.text(), HasSubstr("first 30 calls"));
}

TEST(Comparison, TenTimesTheCallsIsAChangeUnlessTheRunWasTenTimesAsLongATrace) {
    for (const bool is_command : {true, false}) {
        Made before;
        Made now;
        before.chain("fsync()", 1, 20, 100 * kMs);
        now.chain("fsync()", 1, 200, 1000 * kMs);
        before.run.exit_status = now.run.exit_status = is_command ? std::optional(0) : std::nullopt;
        const auto baseline = parse_baseline(summary_json(before.run), "monday");
        now.run.baseline = &baseline;

        EXPECT_THAT(now.text(), HasSubstr("The baseline is monday"));
        EXPECT_THAT(now.text(),
                    HasSubstr(is_command ? "Calls of fsync() went from 20 to 200." : "No large wait, count"));
        EXPECT_EQ(compare_with_baseline(now.run).changes.size(), is_command ? 1U : 0U);
    }
}

TEST(Comparison, RefusesWhatCannotBeCompared) {
    Made made;
    made.chain("fsync()", 1, 20, 100 * kMs);
    const auto alike = parse_baseline(summary_json(made.run), "monday");
    std::vector unlike(4, alike);
    unlike[0].subsystems = "fs,block";
    unlike[1].excluded = "f*";
    unlike[2].tracepoints_only = true;
    unlike[3].lost_events = 1;

    made.run.baseline = &alike;
    EXPECT_NO_THROW(check_comparable(made.run));
    for (const Baseline& baseline : unlike) {
        made.run.baseline = &baseline;
        EXPECT_THROW(check_comparable(made.run), Error);
    }
}

}  // namespace
}  // namespace inquest::trace
