#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"
#include "links/model/datasets.h"
#include "links/services/log_line.h"
#include "links/services/log_tail.h"
#include "links/services/meter.h"
#include "links/services/series_totals.h"

namespace inquest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// 2027-01-15T08:00:00Z
constexpr std::int64_t kNowNs = 1'800'000'000 * kNsPerSecond;

std::string gains(SeriesTotals& totals, std::string_view text) {
    const auto page = parse_exposition(text, ExpositionFormat::text);
    const auto advances = totals.advance(page.latest("b"));
    std::string said = advances.reset ? "reset " : "";
    for (const auto& [sample, bytes] : advances.by_series) {
        said += fmt::format("{}+{} ", sample->label("u"), bytes);
    }
    return said;
}

TEST(SeriesTotals, CountsANewUserFromZeroButNothingOfTheFirstPage) {
    SeriesTotals totals;
    EXPECT_EQ(gains(totals, "b{u=\"x\"} 1000\n"), "");
    EXPECT_EQ(gains(totals, "b{u=\"x\"} 1005\nb{u=\"y\"} 70\n"), "x+5 y+70 ");
}

TEST(SeriesTotals, MakesNoSpikeOfAResetOrOfASeriesThatComesBack) {
    SeriesTotals totals;
    gains(totals, "b{u=\"x\"} 1000\nb{u=\"y\"} 500\nb{u=\"z\"} 900\n");
    EXPECT_EQ(gains(totals, "b{u=\"x\"} 990\n"), "reset ");
    EXPECT_EQ(gains(totals, "b{u=\"x\"} 995\nb{u=\"y\"} 510\nb{u=\"z\"} 3\n"), "x+5 y+10 z+3 ");
}

RC_GTEST_PROP(Interval, GivesOutEveryByteOnce, (std::uint64_t amount, std::uint32_t offset_ns, std::uint32_t length)) {
    const Interval interval{kNowNs + offset_ns, kNowNs + offset_ns + length * 3LL};
    std::uint64_t sum = 0;
    for (Seconds second = interval.seconds().since; second < interval.seconds().until; ++second) {
        sum += interval.share(amount, {second, second + 1});
    }
    RC_ASSERT(sum == amount);
}

std::optional<Transfer> transfer_of(std::string_view line) {
    return parse_transfer(
        line, {.site_field = "peer.site", .time_field = "time", .start_field = "start", .duration_field = "took"},
        kNowNs);
}

TEST(LogLine, ReadsTheSameTransferHoweverItsTimesAreWritten) {
    for (const auto* times : {
             R"("time":"2027-01-15T07:59:58.5Z","took":2.5)",
             R"("time":"2027-01-15T08:59:58,500+01:00","took":"2.500")",
             R"("time":1799999998.5,"took":"2500ms")",
             R"("time":1799999998500,"start":"2027-01-15 07:59:56Z")",
             R"("start":1799999996000000,"took":2.5)",
             R"("time":"1799999998500000000","start":1799999996)",
         }) {
        const auto transfer =
            transfer_of(fmt::format(R"({{"user":7,"bytes":"1500","peer":{{"site":"chi"}},{}}})", times));
        ASSERT_TRUE(transfer) << times;
        EXPECT_EQ(transfer->user + " " + transfer->site, "7 chi");
        EXPECT_EQ(transfer->bytes, 1500U);
        EXPECT_NEAR(transfer->interval.since_ns - kNowNs, -4e9, 1000) << times;
        EXPECT_NEAR(transfer->interval.until_ns - kNowNs, -1.5e9, 1000) << times;
    }
}

TEST(LogLine, PassesOverLinesAboutOtherThingsAndRefusesDamagedOnes) {
    for (const auto* line : {"", "starting up", R"({"message":"hello"})", R"({"user":"a","bytes":"-"})"}) {
        EXPECT_FALSE(transfer_of(line)) << line;
    }
    for (const auto* line : {R"({"user":"a","bytes":15)", R"({"bytes":-1})", R"({"bytes":"1,500"})", R"({"bytes":1.5})",
                             R"({"bytes":1,"time":"10m"})", R"({"bytes":1,"time":1800009999})",
                             R"({"bytes":1,"took":-1})", R"({"bytes":1,"user":{}})"}) {
        EXPECT_THROW(transfer_of(line), Error) << line;
    }
}

TEST(LogLine, ReadsWhatLoggersWrapAroundAnObject) {
    for (const auto* line : {
             R"(Jan 15 07:59:58 host cache[12]: {"user":"a","bytes":15})",
             R"(2027-01-15T07:59:58.1Z stdout F {"user":"a","bytes":15})",
             R"({"log":"{\"user\":\"a\",\"bytes\":15}\n","stream":"stdout"})",
             R"({"path":"\\\", NaN,}","user":" a ","bytes":15,"took":"N/A"})",
             R"({"user":"a","bytes":15,"time":"15/Jan/2027:09:00:00 +0100"})",
         }) {
        const auto transfer = transfer_of(line);
        ASSERT_TRUE(transfer) << line;
        EXPECT_EQ(transfer->user, "a");
        EXPECT_EQ(transfer->bytes, 15U);
        EXPECT_EQ(transfer->interval.since_ns, kNowNs) << line;
    }
}

TEST(LogLine, RefusesTransfersInAnotherFormatInsteadOfPassingOverThem) {
    using namespace std::literals;
    for (const auto line : {R"([{"bytes":1},{"bytes":2}])"sv, R"(  "bytes": 15,)"sv, R"({"bytes":NaN})"sv,
                            R"({"bytes":1}{"bytes":2})"sv, "\xff\xfe{\0\"\0b\0"sv}) {
        EXPECT_THROW(transfer_of(line), Error) << line;
    }
}

TEST(LogLine, IsRefusedIfItBreaksTheRulesOfJson) {
    for (const auto* line : {R"({"bytes":15,"took":NaN})", R"({"bytes":15,})", "{\"path\":\"caf\xe9\",\"bytes\":5}"}) {
        EXPECT_THROW(transfer_of(line), Error) << line;
    }
}

TEST(LogLine, EscapesItsUser) {
    EXPECT_EQ(transfer_of("{\"user\":\"a\\u001b[2J\",\"bytes\":5}\r")->user, "a\\x1b[2J");
}

class Log : public testing::Test {
protected:
    void SetUp() override { ASSERT_NE(::mkdtemp(directory_.data()), nullptr); }
    void TearDown() override { std::filesystem::remove_all(directory_); }

    std::string path(const std::string& name = "log") const { return directory_ + "/" + name; }
    void append(std::string_view text, const std::string& name = "log") const {
        std::ofstream(path(name), std::ios::app) << text;
    }

    std::vector<std::string> lines_of(LogTail& tail) {
        std::vector<std::string> lines;
        outcome = tail.read([&](std::string_view line, LogTail::Position) { lines.emplace_back(line); });
        return lines;
    }

    LogTail::Outcome outcome;

private:
    std::string directory_ = testing::TempDir() + "inquest-log-XXXXXX";
};

TEST_F(Log, IsReadFromItsEndInWholeLines) {
    append("old\nhalf an old");
    LogTail tail(path());
    EXPECT_THAT(lines_of(tail), IsEmpty());
    append(" line\none\ntw");
    EXPECT_THAT(lines_of(tail), ElementsAre("one"));
    append("o\n" + std::string(LogTail::kMaxLineBytes + 1, 'x') + "\nthree\n");
    EXPECT_THAT(lines_of(tail), ElementsAre("two", "three"));
    EXPECT_EQ(outcome.overlong_lines, 1U);
}

TEST_F(Log, InUtf16IsRefusedByItsByteOrderMark) {
    append(std::string_view("\xff\xfe{\0}\0\n\0", 8));
    LogTail tail(path());
    EXPECT_THAT([&] { lines_of(tail); }, testing::ThrowsMessage<Error>(HasSubstr(":1: the log is in UTF-16")));
}

TEST_F(Log, MayEndItsLinesInAnyWayOrNotYet) {
    LogTail tail(path(), 1000);
    append("one\r\ntwo\rthree\n\n{\"a\":{}");
    EXPECT_THAT(lines_of(tail), ElementsAre("one", "two", "three"));
    append("}");
    EXPECT_THAT(lines_of(tail), ElementsAre("{\"a\":{}}"));
    append("\nfour\n");
    EXPECT_THAT(lines_of(tail), ElementsAre("four"));
}

TEST_F(Log, IsCheckedWithTheLineOrTheByteOfWhatIsWrong) {
    const auto meter = make_log_meter({.name = "cache", .log = ServiceLogConfig{.path = path()}});
    append("{\"user\":\"a\",\"bytes\":1500}\r\n\r\n{\"bytes\":-1}\r\n");
    EXPECT_THAT(meter->check().detail, HasSubstr("1 are transfers (1.50 kB)"));
    EXPECT_THAT(meter->check().detail, HasSubstr(path() + ":3: 'bytes' is not"));
    append(std::string(2'000'000, '\n'));
    const auto size = std::filesystem::file_size(path());
    append("{\"bytes\":-1}\n");
    EXPECT_THAT(meter->check().detail, HasSubstr(fmt::format("at byte {}: 'bytes' is not", size)));
}

TEST_F(Log, ThatAppearsLaterIsReadFromItsStart) {
    LogTail tail(path());
    EXPECT_THROW(lines_of(tail), Error);
    append("one\n");
    EXPECT_THAT(lines_of(tail), ElementsAre("one"));
}

TEST_F(Log, ThatTakesAnothersPlaceIsReadFromItsEndAndSaysSo) {
    append("");
    LogTail tail(path());
    lines_of(tail);
    append("last\n");
    std::filesystem::create_directory(path("unreadable"));
    tail.follow(path("unreadable"));
    EXPECT_THROW(lines_of(tail), Error);

    append("old\n", "other");
    tail.follow(path("other"));
    EXPECT_THAT(lines_of(tail), ElementsAre("last"));
    EXPECT_TRUE(outcome.passed_over);
    append("one\n", "other");
    EXPECT_THAT(lines_of(tail), ElementsAre("one"));
    EXPECT_FALSE(outcome.passed_over);
}

TEST_F(Log, LosesNoLineWhenItIsRenamedUnderItsWriter) {
    append("");
    LogTail tail(path());
    lines_of(tail);
    append("one\n");
    std::filesystem::rename(path(), path("log.1"));
    EXPECT_THAT(lines_of(tail), ElementsAre("one"));
    append("three\n");
    append("two\n", "log.1");
    EXPECT_THAT(lines_of(tail), ElementsAre("two", "three"));
    append("late\n", "log.1");
    EXPECT_THAT(lines_of(tail), ElementsAre("late"));
}

TEST_F(Log, IsReadAnewAfterTruncationEvenIfItHasRegrown) {
    append("old\n");
    LogTail tail(path());
    lines_of(tail);
    std::filesystem::resize_file(path(), 0);
    append("longer than before\n");
    EXPECT_THAT(lines_of(tail), ElementsAre("longer than before"));
    EXPECT_TRUE(outcome.truncated);
}

TEST_F(Log, ThatIsAPipeIsRefusedWithoutWaiting) {
    ASSERT_EQ(::mkfifo(path().c_str(), 0600), 0);
    LogTail tail(path());
    EXPECT_THROW(lines_of(tail), Error);
}

TEST_F(Log, SpreadsALongTransferOverFewFramesAndCountsTheLinesThatItCannotRead) {
    append("");
    const auto meter =
        make_log_meter({.name = "cache", .log = ServiceLogConfig{.path = path(), .duration_field = "s"}});
    Backfill backfill;
    EXPECT_EQ(meter->poll(backfill), "");
    append("{\"user\":\"alice\",\"bytes\":7200000,\"s\":7200}\n{\"user\":\"bob\",\"bytes\":\"many\"}\n");
    EXPECT_THAT(meter->poll(backfill), HasSubstr("'bytes' is not a whole number"));

    Tick tick;
    backfill.move_to(tick);
    std::map<Seconds, std::uint64_t> by_minute;
    std::uint64_t estimated = 0;
    for (const auto& [start, frame] : tick.frames) {
        if (const auto* rows = frame.find(services::dataset()); rows != nullptr) {
            by_minute[start / kMinute] += rows->total(services::bytes);
            estimated += rows->total(services::estimated_bytes);
        }
    }
    EXPECT_EQ(estimated, 7'200'000U);
    EXPECT_LT(tick.frames.size(), 500U);
    for (auto minute = std::next(by_minute.begin()); std::next(minute) != by_minute.end(); ++minute) {
        EXPECT_NEAR(minute->second, 60'000, 1);
    }
}

}  // namespace
}  // namespace inquest
