#include "trace/report/files.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"

namespace inquest::trace {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Baseline, OpensASummaryOfTheFirstVersion) {
    const auto baseline = parse_baseline(read_file("src/trace/report/baseline_seeds/version-1.json", 1 << 20), "");

    EXPECT_EQ(baseline.at("ext4_file_read_iter").times.calls, 50U);
    EXPECT_EQ(baseline.at("ext4_file_read_iter").usual.count(), 49U) << "one call was flagged";
}

TEST(Baseline, NamesTheFileAndTheFaultOfAnythingElse) {
    const auto refusal_of = [](std::string_view text) -> std::string {
        try {
            parse_baseline(text, "old/summary.json");
        } catch (const Error& error) {
            return error.is_bad_input() ? error.what() : "";
        }
        return "";
    };
    EXPECT_THAT(refusal_of("{\n\"version\": 1,\n oops"), testing::ContainsRegex("old/summary.json .* line 3"));
    EXPECT_THAT(refusal_of(R"({"version": 2})"), HasSubstr("another release"));
    EXPECT_THAT(refusal_of(R"({"version": 1, "functions": [{"name": "f", "calls": -1}]})"), HasSubstr("function f"));
}

TEST(Outputs, KeepACommandsTextAsText) {
    CallGraph graph;
    graph.add_span({1500, 2007, graph.add_function("f", "fs", Role::function), 9});
    const Judge judge(1);
    const Baseline none;
    const std::string hostile = R"(</script><!-- "quoted" \x0a /*STYLE*/)";
    const trace::Run run{
        .graph = graph, .judge = judge, .baseline = none, .target = hostile, .thread_names = {{9, hostile}}};

    EXPECT_THAT(report_html(run), Not(HasSubstr("</script><!--")));
    EXPECT_EQ(nlohmann::json::parse(summary_json(run))["target"], hostile);
    const auto events = nlohmann::json::parse(timeline_json(run))["traceEvents"];
    EXPECT_EQ(events[1]["dur"], 2.007);
    EXPECT_EQ(events[2]["args"]["name"], hostile + "/9");
}

TEST(Importance, AProgramsStartCannotCrowdOutTheWayOfItsMainCall) {
    CallGraph graph;
    const auto chain = [&](std::uint64_t first_ns, std::uint64_t rest_ns) {
        std::vector<NodeId> nodes;
        for (NodeId node = kRootNode; nodes.size() < 20; nodes.push_back(node)) {
            node = graph.child(node, graph.add_function("f", "fs", Role::function));
            graph.nodes[node].times = {.calls = 1, .total_ns = nodes.empty() ? first_ns : rest_ns};
        }
        return nodes;
    };
    const auto start = chain(500, 500);
    const auto read = chain(9000, 10);
    const auto order = nodes_by_importance(graph);

    ASSERT_EQ(order.size(), 40U);
    EXPECT_THAT(std::vector(order.begin(), order.begin() + 6),
                testing::ElementsAre(read[0], read[1], start[0], read[2], read[3], start[1]));
}

}  // namespace
}  // namespace inquest::trace
