#include "format/prometheus/exposition.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace inquest {
namespace {

using testing::HasSubstr;

constexpr auto kSuite = "../shared/data/openmetrics/parsers/";

std::map<std::string, long double> by_label(const Exposition& page, std::string_view name, std::string_view label) {
    std::map<std::string, long double> values;
    for (const auto* sample : page.latest(name)) {
        values[std::string(sample->label(label))] = sample->value;
    }
    return values;
}

// Why a page or one of its families is refused, or the empty text.
std::string refusal(std::string_view text, ExpositionFormat format) {
    try {
        for (const auto& family : parse_exposition(text, format).families) {
            if (!family.problem.empty()) {
                return family.problem;
            }
        }
    } catch (const Error& error) {
        return error.what();
    }
    return {};
}

std::map<std::string, std::string> suite_pages(bool valid) {
    std::map<std::string, std::string> pages;
    for (const auto& name : list_directory(kSuite)) {
        if (valid == (read_file(kSuite + name + "/test.json", 1000).find("true") != std::string::npos)) {
            pages[name] = try_read_file(kSuite + name + "/metrics").value_or("");
        }
    }
    return pages;
}

// The value of a line of the suite, by the C library: the word after the labels' end or the name.
long double value_by_libc(const std::string& line) {
    bool quoted = false;
    std::size_t at = 0;
    for (; quoted || line[at] != ' '; ++at) {
        at += line[at] == '\\' ? 1 : 0;
        quoted = quoted != (line[at] == '"' && (line[at - 1] == '=' || line[at + 1] == ',' || line[at + 1] == '}'));
    }
    return std::strtod(line.c_str() + at, nullptr);
}

TEST(PublicSuite, EveryValidPageGivesEachOfItsValuesWhateverItIsServedAs) {
    const auto pages = suite_pages(true);
    if (pages.empty()) {
        FAIL() << "the public test data is not in " << kSuite;
    }
    EXPECT_EQ(pages.size(), 44U);
    for (const auto& [name, text] : pages) {
        for (const auto* type : {"application/openmetrics-text; version=1.0.0", "text/plain"}) {
            SCOPED_TRACE(name + " as " + type);
            std::map<std::size_t, Sample> samples;
            for (const auto& family : parse_exposition(text, type).families) {
                EXPECT_EQ(family.problem, "");
                for (const auto& sample : family.samples) {
                    samples[sample.line] = sample;
                }
            }
            std::size_t number = 0;
            for (const auto line : split(text, '\n')) {
                if (++number; !line.empty() && line[0] != '#') {
                    const auto& sample = samples.at(number);
                    const auto wanted = value_by_libc(std::string(line));
                    EXPECT_EQ(sample.name, line.substr(0, line.find_first_of("{ ")));
                    EXPECT_TRUE(sample.value == wanted || (std::isnan(wanted) && std::isnan(sample.value))) << line;
                    samples.erase(number);
                }
            }
            EXPECT_TRUE(samples.empty());
        }
    }
}

// Exemplars are not read, nor are the types other than counters and gauges.
bool is_about_what_is_not_read(const std::string& name, const std::string& text) {
    return name.starts_with("bad_exemplar") ||
           std::ranges::any_of(std::array{"histogram\n", " summary\n", " info\n", " stateset\n"},
                               [&](const char* type) { return text.find(type) != std::string::npos; });
}

TEST(PublicSuite, EveryInvalidPageOfCountersOrGaugesIsRefused) {
    const auto pages = suite_pages(false);
    if (pages.empty()) {
        FAIL() << "the public test data is not in " << kSuite;
    }
    EXPECT_EQ(pages.size(), 167U);
    std::size_t refused = 0;
    for (const auto& [name, text] : pages) {
        const bool is_refused = !refusal(text, ExpositionFormat::open_metrics).empty();
        EXPECT_TRUE(is_refused || is_about_what_is_not_read(name, text)) << name;
        refused += is_refused ? 1 : 0;
    }
    EXPECT_EQ(refused, 101U);
}

TEST(TextFormat, AllowsBlanksCommentsTrailingCommasAndWindowsFiles) {
    const auto page = parse_exposition(
        "\xef\xbb\xbf# a comment\r\n\r\n#TYPE b counter\r\n  b { u = \"x\" , }\t2.5e3  1700000000500 \r\nb{u=\"y\"}+7",
        ExpositionFormat::text);
    EXPECT_EQ(by_label(page, "b", "u"), (std::map<std::string, long double>{{"x", 2500}, {"y", 7}}));
    EXPECT_EQ(page.latest("b")[0]->unix_seconds, 1700000000.5);
}

TEST(TextFormat, AllowsAFamilyToBeWrittenInPieces) {
    const auto page =
        parse_exposition("a{u=\"x\"} 1\nb 5\n# TYPE a counter\na{u=\"y\"} 2\nb{k=\"v\"} 6\n", ExpositionFormat::text);
    EXPECT_EQ(by_label(page, "a", "u"), (std::map<std::string, long double>{{"x", 1}, {"y", 2}}));
}

TEST(Exposition, ReadsQuotedNamesOfMetricsAndLabels) {
    for (const auto format : {ExpositionFormat::text, ExpositionFormat::open_metrics}) {
        const auto page = parse_exposition(R"(# HELP "größe.bytes" Moved.
# TYPE "größe.bytes" counter
{"größe.bytes_total","end user"="x"} 1
{"end user"="y","größe.bytes_total"} 2
{"a \"b\""} 3
plain{"k.8s"="z"} 4
# EOF
)",
                                           format);
        EXPECT_EQ(by_label(page, "größe.bytes", "end user"), (std::map<std::string, long double>{{"x", 1}, {"y", 2}}));
        EXPECT_EQ(page.latest("a \"b\"").at(0)->value, 3);
        EXPECT_EQ(page.latest("plain").at(0)->label("k.8s"), "z");
        for (const std::string line : {R"({u="x"} 1)", R"({"a.b","c.d"} 1)", R"(a{"c.d"} 1)", R"({""} 1)", "{a} 1"}) {
            EXPECT_THAT(refusal(line + "\n# EOF\n", format), HasSubstr("line 1: expected")) << line;
        }
    }
}

TEST(Exposition, KeepsEveryBitOfA64BitCounter) {
    const auto page = parse_exposition("a 18446744073709551615\n", ExpositionFormat::text);
    EXPECT_EQ(static_cast<std::uint64_t>(page.latest("a")[0]->value), UINT64_MAX);
}

TEST(Exposition, FindsACounterWithOrWithoutItsSuffixAndTakesTheLatestSample) {
    const auto page = parse_exposition("# TYPE a counter\na_total 1 10\na_created 5 10\na_total 2 20\n# EOF\n",
                                       ExpositionFormat::open_metrics);
    for (const auto* name : {"a", "a_total"}) {
        EXPECT_EQ(by_label(page, name, "u"), (std::map<std::string, long double>{{"", 2}}));
        EXPECT_TRUE(page.knows(name));
    }
}

TEST(Exposition, RefusesASeriesThatIsGivenTwiceButNotTheRestOfThePage) {
    const auto page = parse_exposition("a{u=\"x\"} 1\na{u=\"x\",v=\"\"} 2\nb 3\n", ExpositionFormat::text);
    EXPECT_THROW(page.latest("a"), Error);
    EXPECT_EQ(page.latest("b").size(), 1U);
}

TEST(Exposition, NamesTheLineThatItCannotRead) {
    EXPECT_THAT(refusal("a 1\n<html>\n", ExpositionFormat::text), HasSubstr("line 2: expected a name at '<html>'"));
    EXPECT_THAT(refusal("a 1,234\n", ExpositionFormat::text), HasSubstr("line 1: expected a value at '1,234'"));
    EXPECT_THAT(refusal("a 1\n", ExpositionFormat::open_metrics), HasSubstr("cut short"));
}

RC_GTEST_PROP(Exposition, GivesBackAnyLabelThatWasEscapedAsTheFormatsSay, (const std::string& value)) {
    std::string escaped;
    for (const char letter : value) {
        escaped += letter == '\n' ? "\\n" : letter == '"' ? "\\\"" : letter == '\\' ? "\\\\" : std::string(1, letter);
    }
    for (const auto format : {ExpositionFormat::text, ExpositionFormat::open_metrics}) {
        RC_ASSERT(parse_exposition("a{u=\"" + escaped + "\"} 1\n# EOF\n", format).latest("a")[0]->label("u") == value);
    }
}

}  // namespace
}  // namespace inquest
