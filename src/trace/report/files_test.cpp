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

    EXPECT_EQ(baseline.functions.at("ext4_file_read_iter").times.calls, 50U);
    EXPECT_EQ(baseline.functions.at("ext4_file_read_iter").usual.count(), 49U) << "one call was flagged";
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
    const std::string hostile = R"(</script><!-- "quoted" \x0a @DATA@)";
    const trace::Run run{.graph = graph, .judge = judge, .target = hostile, .thread_names = {{9, hostile}}};

    EXPECT_THAT(report_html(run), Not(HasSubstr("</script><!--")));
    EXPECT_EQ(nlohmann::json::parse(summary_json(run))["target"], hostile);
    const auto events = nlohmann::json::parse(timeline_json(run))["traceEvents"];
    EXPECT_EQ(events[1]["dur"], 2.007);
    EXPECT_EQ(events[2]["args"]["name"], hostile + "/9");
}

}  // namespace
}  // namespace inquest::trace
