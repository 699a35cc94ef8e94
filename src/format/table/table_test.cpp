// One answer as text, JSON and CSV.
#include <cmath>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "format/table/csv.h"
#include "format/table/json.h"
#include "format/table/text.h"

namespace inquest {
namespace {

using enum Column::Kind;

Table programs(const std::vector<std::string>& names) {
    Table table{.columns = {{"program"}, {"sent_bytes", bytes}}};
    for (const auto& name : names) {
        table.rows.push_back({name, std::int64_t{1500}});
    }
    return table;
}

// `name` stands wherever a user's text can.
Table everywhere(const std::string& name) {
    auto table = programs({name});
    table.title = name;
    table.notes = {name};
    table.gaps = {{name, name, {0, 1}, name}};
    table.summary = {{{"heaviest"}, name}};
    table.sections = {programs({name})};
    table.sections[0].name = "more";
    return table;
}

TEST(Text, AlignsByCellsOfTheTerminalAndShowsUnits) {
    auto table = programs({"数据", "bjørn"});
    table.rows.push_back({Cell{}, Cell{}});
    EXPECT_THAT(aligned_lines(table),
                testing::ElementsAre("PROGRAM     SENT", "数据     1.50 kB", "bjørn    1.50 kB", "-              -"));
}

TEST(Text, CutsNamesButNoFigureOrCharacterToFit) {
    EXPECT_THAT(aligned_lines(programs({"数据数据数据数据", "a-very-long-name"}), 19),
                testing::ElementsAre("PROGRAM        SENT", "数据数据~   1.50 kB", "a-very-lo~  1.50 kB"));
}

TEST(Text, GivesAFleetThatStartsOneLineOfGapsAndKeepsTheOthersInSight) {
    Table table;
    for (Seconds i = 10; i < 50; ++i) {
        table.gaps.push_back({"node-" + std::to_string(i), "traffic", {0, i}, "not running"});
    }
    table.gaps.push_back({"node-10", "traffic", {60, 70}, "the probe was detached"});
    EXPECT_THAT(remarks(table),
                testing::ElementsAre(testing::HasSubstr("traffic on 40 hosts (node-10, node-11, node-12 and 37 more)"),
                                     testing::HasSubstr("the probe was detached")));
}

TEST(Text, SaysHowManyGapsItLeavesOut) {
    const Table table{.gaps = std::vector<Gap>(11, {"a", "traffic", {0, 1}, "down"})};
    EXPECT_EQ(remarks(table).back(), "gap: and 3 more, which --json lists");
}

RC_GTEST_PROP(Text, HasNoLineOrControlCharacterOfAUsers, (const std::string& name)) {
    const auto text = to_text(everywhere("<" + name + ">"));
    const auto lines = split(text, '\n');
    RC_ASSERT(lines.size() == split(to_text(everywhere("<>")), '\n').size());
    for (const auto line : lines) {
        RC_ASSERT(printable(line) == std::string(line));
    }
}

RC_GTEST_PROP(Json, IsValidAndReadsBackWhateverTheNames, (const std::string& name)) {
    const auto json = to_json(everywhere("\"\\" + name));
    RC_ASSERT(nlohmann::json::accept(json));
    RC_ASSERT(table_from_json(json) == everywhere(printable("\"\\" + name)));
}

Table every_kind() {
    return {.range = {60, 120},
            .columns = {{"uid", id}, {"n", bytes}, {"ms", milliseconds}, {"at", Column::Kind::time}, {"on", flag}},
            .rows = {{std::int64_t{7}, INT64_MAX, 0.25, std::int64_t{60}, std::int64_t{1}},
                     {"(other)", std::int64_t{-5}, NAN, Cell{}, Cell{}}}};
}

TEST(Json, HasExactNumbersUtcTimesAndNullForTheUnknown) {
    const auto json = nlohmann::json::parse(to_json(every_kind()));
    EXPECT_EQ(json["rows"].dump(), R"([{"at":"1970-01-01T00:01:00Z","ms":0.25,"n":9223372036854775807,"on":true,)"
                                   R"("uid":7},{"at":null,"ms":null,"n":-5,"on":null,"uid":null}])");
    EXPECT_EQ(json["gaps"].dump(), "[]");
}

TEST(Json, ThatIsNoTableIsRefused) {
    for (const char* text : {"", "<html>", "[]", "{}", R"({"rows": 1})"}) {
        EXPECT_THROW(table_from_json(text), Error) << text;
    }
}

TEST(Csv, HasExactNumbersAndNothingForTheUnknown) {
    EXPECT_EQ(to_csv(every_kind()), "uid,n,ms,at,on\n7,9223372036854775807,0.25,1970-01-01T00:01:00Z,true\n,-5,,,\n");
}

TEST(Csv, KeepsNamesFromBecomingFormulasCellsOrRows) {
    EXPECT_EQ(to_csv(programs({"=1+1", " @SUM(A1)", "-x", "a,\"b\"", "a;=b", "\t=a\r\nb"})),
              R"(program,sent_bytes
'=1+1,1500
' @SUM(A1),1500
'-x,1500
"a,""b""",1500
"a;=b",1500
\x09=a\x0d\x0ab,1500
)");
}

}  // namespace
}  // namespace inquest
