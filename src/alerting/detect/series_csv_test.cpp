#include "alerting/detect/series_csv.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace inquest {
namespace {

using namespace std::string_literals;
using Points = std::vector<Series::Point>;

constexpr Seconds kNineFourteen = 1'798'190'040;  // 2026-12-25T09:14:00Z.

std::string refusal_of(const std::string& text, const CsvHints& hints = {}) {
    try {
        read_series_csv(text, hints);
        return "accepted";
    } catch (const Error& error) {
        return error.is_bad_input() ? error.what() + "; "s + error.advice() : "not bad input";
    }
}

TEST(SeriesCsv, IsTheSameHoweverItWasSaved) {
    for (const auto* text : {
             "time,value\n2026-12-25 09:14:00,1234.5\n2026-12-25 09:15:00,7\n",
             "2026-12-25T09:14:00Z,1234.5\r2026-12-25T10:15:00.250+01:00,7",
             "\xef\xbb\xbfZeit;Wert\r\n25.12.2026 09:14;1.234,5\r\n25.12.2026 09:15;7\r\n;\r\n",
             "sep=;\ntime;value\n25/12/26 09:14;1\u00a0234,5\n25/12/26 09:15;7,0\n",
             "Latency, week 52\n\nWhen,ms\n\n12/25/2026 9:14 AM,\"1,234.5\"\n,\n12/25/2026 9:15 AM,7\nTotal,1241.5\n",
             "date\ttime\tvalue\n25-Dec-2026\t09:14:00\t1.2345e3\n25-Dec-2026\t09:15:00\t7\n",
             "# exported\nvalue|ts\n1234.5|1798190040000\n7|1798190100000\n",
             ",time,latency\n0,1798190040,1234.5 ms\n1,1798190100,7 ms\n",
             "\"Fri, 25 Dec 2026 09:14:00 GMT\",1234.5\n\"Fri, 25 Dec 2026 09:15:00 GMT\",7\n",
             "# 5\" \"disk\ntime,value,note\n1798190040,1234.5,\"two\r\n# \"\"lines\"\"\"\n1798190100,7,5\" disk\n\x1a",
             "  time   value\n  2026-12-25 09:14   1234.5 \n  2026-12-25 09:15      \"7\"\n",
             "Latency, week 52\ntime value\n1798190040 1234,5\n1798190100 7,0\n",
             "time,p99\n1798190040,1234.5 ms\n1798190100,7000 \u00b5s\n",
             "time,iops\n1798190040,1234.5 io/s\n1798190100,0.007K io/s\n",
             "nfs.read.ms 1234.5 1798190040\nnfs.read.ms 7 1798190100\n",
             "time,rate\n1798190040,1234.5 kb/s\n1798190100,0.007 Mb/s\n",
             "# HELP latency x\nlatency{a=\"b\"} 1234.5 1798190040000\r\nlatency{a=\"b\"} 7 1798190100000\r\n",
             "latency 1234.5 1798190040.25\nlatency 7 1798190100\n# EOF\n",
             "{__name__=\"latency\", a=\"b\"} 7 1798190100000\n{__name__=\"latency\", a=\"b\"} 1234.5 1798190040000\n",
             "time,value\n46381.384722222,1234.5\n46381.385416667,7\n",
         }) {
        const auto file = read_series_csv(text);
        ASSERT_EQ(file.series.size(), 1U) << text;
        EXPECT_EQ(file.series[0].points, (Points{{kNineFourteen, 1234.5}, {kNineFourteen + 60, 7}})) << text;
    }
}

TEST(SeriesCsv, IsNamedByItsHeaderAndNeitherByATitleNorByUnits) {
    EXPECT_EQ(read_series_csv("Exported by,erin\ntime,latency\n,ms\n100,1\n").series.at(0).name, "latency");
}

TEST(SeriesCsv, ReadsAYearOfTwoDigitsFirstIfToldSo) {
    EXPECT_EQ(read_series_csv("26-12-25 09:14,1\n", {.dates = "ymd"}).series.at(0).points,
              (Points{{kNineFourteen, 1}}));
}

TEST(SeriesCsv, HasASeriesForEachOfOverAThousandColumns) {
    std::string row = "1798190040";
    for (int column = 0; column < 1200; ++column) {
        row += "," + std::to_string(column + 5);
    }
    EXPECT_EQ(read_series_csv(row).series.at(1199).points, (Points{{kNineFourteen, 1204}}));
}

TEST(SeriesCsv, TurnsACounterIntoItsRate) {
    const auto file = read_series_csv("reads_total 100 1798190040\nreads_total 700 1798190100\n");
    EXPECT_EQ(file.series.at(0).name, "rate(reads_total)");
    EXPECT_EQ(file.series.at(0).points, (Points{{kNineFourteen + 60, 10}}));
}

TEST(SeriesCsv, MayBeUtf16) {
    std::string wide = "\xff\xfe";
    for (const char letter : "time\tvalue\r\n1798190040\t2.5\r\n"s) {
        wide += {letter, '\0'};
    }
    EXPECT_EQ(read_series_csv(wide).series.at(0).points, (Points{{kNineFourteen, 2.5}}));
}

TEST(SeriesCsv, NamesWhatIsAmbiguousAndTakesAnAnswer) {
    const std::string dates = "time,value\n01/02/2026,1\n02/02/2026,2\n";
    EXPECT_EQ(refusal_of(dates),
              "line 2: '01/02/2026' may have the day or the month first; say --dates dmy or --dates mdy");
    EXPECT_EQ(format_time(read_series_csv(dates, {.dates = "mdy"}).series[0].points[0].time), "2026-01-02T00:00:00Z");
    EXPECT_EQ(format_time(read_series_csv(dates + "13/02/2026,3").series[0].points[0].time), "2026-02-01T00:00:00Z");

    const std::string numbers = "time;value\n2026-12-25;1,234\n2026-12-26;5\n";
    EXPECT_THAT(refusal_of(numbers), testing::StartsWith("line 2: '1,234' may have a decimal mark or"));
    EXPECT_EQ(read_series_csv(numbers, {.decimal = "comma"}).series[0].points[0].value, 1.234);
}

TEST(SeriesCsv, NamesTheLineAndTheCauseOfWhatIsWrong) {
    const std::string good = "time,value\n2026-12-25 09:14,1\n2026-12-25 09:15,1\n";
    for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
             {"", "the file is empty"},
             {"PK\x03\x04", "this is a workbook"},
             {good + "2026-12-25 09:16,fast\n", "line 4: 'fast' is not a number"},
             {good + "2026-02-30 09:16,1\n", "line 4: '2026-02-30 09:16' is not a time"},
             {good + "2026-12-25 09:16,1,5\n", "line 4: 3 cells stand under 2 headings"},
             {good + "2026-12-25 09:16,1 s\n", "line 4: '1 s' has another unit"},
             {good + "\"2026-12-25 09:16,1\n", "line 4: a quote is never closed"},
             {good + "2026-12-25 09:16,1,\"a\" b\n2026-12-25 09:17,1,\"c\"\n", "line 4: a quote is never closed"},
             {"t\0,\0v\0"s, "line 1: the file holds NUL bytes"},
             {"\xff\xfet\0\n\0x"s, "line 2: the UTF-16 text is damaged"},
             {"time,value\n25 Okt 2026 09:14,1\n25 Okt 2026 09:15,1\n", "line 3: no row up to here has both a time"},
             {"Dec 25 09:14:30;1\nDec 25 09:15:30;1\n", "line 2: no row up to here has both a time"},
             {"26-03-01 02:31:00,1\n26-03-01 02:32:00,1\n", "line 1: '26-03-01 02:31:00' may have the year or the day"},
             {"time,value\n02:31:00,1\n02:32:00,1\n", "line 2: '02:31:00' has no date"},
             {"1798190040" + std::string(10'000, ',') + "1\n" + good, "line 1: the row has more than 10000 columns"},
             {"up =>\n812.3 @[1798190040]\n", "this is the output of `promtool query`"},
             {"# TYPE up gauge\nup 1\n", "line 2: the sample has no time"},
             {"up{a=\"b\"} 1 1798190040\nup{a= 1 1798190100\n", "line 2: "},
             {"13/01/2026,1\n01/13/2026,1\n", "line 2: '01/13/2026' is not spelled like '13/01/2026' of line 1"},
         }) {
        EXPECT_THAT(refusal_of(text), testing::StartsWith(message));
    }
    EXPECT_THAT(refusal_of(good, {.value_column = "valeu"}), testing::HasSubstr("there is no column 'valeu'"));
}

TEST(SeriesCsv, TakesTheHourThatAClockRepeatsInFileOrderWithAWarning) {
    const auto file = read_series_csv("time,value\n100,1\n200,2\n100,3\n100,4\n300,5\n");
    EXPECT_EQ(file.series.at(0).points, (Points{{100, 1}, {200, 2}, {100, 3}, {100, 4}, {300, 5}}));
    EXPECT_THAT(file.warnings, testing::ElementsAre(testing::HasSubstr("seconds since 1970"),
                                                    testing::StartsWith("line 4: the time repeats or goes backward")));
}

TEST(SeriesCsv, HasASeriesForEachColumnAndLabelAndLeavesOutMissingValues) {
    const auto file = read_series_csv("time,host,read,write\n100,a,1,2\n100,b,3,NaN\n200,a,5,6\n200,b,7,8\n");
    ASSERT_EQ(file.series.size(), 4U);
    EXPECT_EQ(file.series[3].name, "b: write");
    EXPECT_EQ(file.series[3].points, (Points{{200, 8}}));
    EXPECT_THAT(file.warnings, testing::Contains(testing::HasSubstr("has no value")));
}

TEST(SeriesCsv, TellsLabelsApartAlsoWhenTheFileIsSortedByThem) {
    std::string text = "time,host,value\n,,ms\n";
    for (int row = 0; row < 60; ++row) {
        text += std::to_string(kNineFourteen + row % 30) + (row < 30 ? ",a,10\n" : row == 40 ? ",b,+Inf\n" : ",b,95\n");
    }
    const auto file = read_series_csv(text);
    ASSERT_EQ(file.series.size(), 2U);
    EXPECT_EQ(file.series[1].name, "b: value");
    EXPECT_EQ(file.series[1].points.size(), 29U);
}

}  // namespace
}  // namespace inquest
