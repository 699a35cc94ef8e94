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

std::uint64_t gained_over(const std::vector<std::uint64_t>& readings) {
    SeriesTotals totals;
    std::uint64_t sum = 0;
    for (const auto reading : readings) {
        const auto page = parse_exposition(fmt::format("b {}\n", reading), ExpositionFormat::text);
        for (const auto& [sample, bytes] : totals.advance(page.latest("b")).by_series) {
            sum += bytes;
        }
    }
    return sum;
}

TEST(SeriesTotals, CountsNoByteTwiceWhenACounterStepsBackAndReturns) {
    EXPECT_EQ(gained_over({1000, 0, 1005, 1010}), 10U);
    EXPECT_EQ(gained_over({1000, 990, 995, 1020}), 20U);
    EXPECT_EQ(gained_over({1000, 0, 1010, 0, 0, 1030}), 30U);
    EXPECT_EQ(gained_over({1000, 3, 40, 90}), 87U);
    std::vector<std::uint64_t> stuck(1000, 0);
    stuck.front() = 1000;
    stuck.back() = 1007;
    EXPECT_EQ(gained_over(stuck), 7U);
}

TEST(SeriesTotals, CountsOnlyTheHighestOfProcessesThatAnswerInTurn) {
    EXPECT_EQ(gained_over({9000, 5000, 100, 5010, 9010, 110, 5020, 9020}), 20U);
}

RC_GTEST_PROP(SeriesTotals, StaysNearTheTruthWhenSomeReadingsAreZeroOrStale, ()) {
    std::vector<std::uint64_t> readings{1'000'000};
    std::uint64_t truth = readings.front();
    for (const int kind : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 4))) {
        truth += 100;
        readings.push_back(kind == 0 ? 0 : kind == 1 ? truth - 300 : truth);
        readings.push_back(kind == 0 ? truth : readings.back());
    }
    RC_ASSERT(gained_over(readings) <= truth - readings.front() + 300);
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

TEST(LogLine, AddsUpTheBackendsThatNginxTried) {
    for (const auto* fields : {R"("bytes":"0, 1500","took":"0.5, 2","peer":{"site":"10.5.3.1:80, 10.5.1.1:80"})",
                               R"("bytes":"500 : 1000","took":"0.5 : -, 2.000","peer":{"site":"10.5.1.1:8080"})",
                               R"("bytes":"-, 1500","took":"2.5, -","peer":{"site":"unix:/run/a : 10.5.1.1"})"}) {
        const auto transfer = transfer_of(fmt::format("{{{}}}", fields)).value();
        EXPECT_EQ(transfer.bytes, 1500U) << fields;
        EXPECT_EQ(transfer.interval.length_ns(), 2'500'000'000) << fields;
        EXPECT_EQ(transfer.site, "10.5.1.1") << fields;
    }
    EXPECT_EQ(transfer_of(R"({"bytes":1,"peer":{"site":"[fd00::1]:443"}})")->site, "fd00::1");
    EXPECT_THROW(transfer_of(R"({"bytes":"5, -3"})"), Error);
}

TEST(LogLine, ReadsTheDefaultFormatOfWebServers) {
    for (
        const auto* line : {
            R"(10.5.1.9 - ann [b] lee [15/Jan/2027:08:59:58 +0100] "GET /{\x22bytes\x22:7} HTTP/1.1" 200 1500 "-" "c")",
            R"(10.5.1.9 - ann [b] lee [15/Jan/2027:07:59:58 +0000] "GET /\" 200 7 \\" 206 1500)",
            R"(Jan 15 07:59:58 a nginx: 10.5.1.9 - ann [b] lee [15/Jan/2027:07:59:58 +0000] "" 200 1500 "-" "bytes" "-")",
            R"({"log":"10.5.1.9 - ann [b] lee [15/Jan/2027:07:59:58 +0000] \"GET / HTTP/1.1\" 200 1500\n"})",
        }) {
        const auto transfer = transfer_of(line);
        ASSERT_TRUE(transfer) << line;
        EXPECT_EQ(transfer->user + " at " + transfer->site, "ann [b] lee at 10.5.1.9");
        EXPECT_EQ(transfer->bytes, 1500U);
        EXPECT_EQ(transfer->interval.until_ns, kNowNs - 2 * kNsPerSecond);
    }
    EXPECT_EQ(transfer_of(R"(::1 - - [15/Jan/2027:07:59:58 +0000] "GET / HTTP/1.1" 200 9)")->user, "");
    EXPECT_EQ(transfer_of(R"(::1 - ann [15/Jan/2027:07:59:58 +0000] "GET / HTTP/1.1" 401 9)")->user, "");
    EXPECT_FALSE(transfer_of(R"(::1 - ann [15/Jan/2027:07:59:58 +0000] "GET / HTTP/1.1" 304 -)"));
}

class LogInChicago : public testing::Test {
protected:
    void SetUp() override { set_zone("CST6CDT,M3.2.0,M11.1.0"); }
    void TearDown() override { set_zone(before_ ? before_->c_str() : nullptr); }

private:
    static void set_zone(const char* zone) {
        zone != nullptr ? ::setenv("TZ", zone, 1) : ::unsetenv("TZ");
        ::tzset();
    }

    std::optional<std::string> before_ =
        std::getenv("TZ") != nullptr ? std::optional<std::string>(std::getenv("TZ")) : std::nullopt;
};

TEST_F(LogInChicago, MeansTheReadingJustPastInTheHourThatAutumnRepeats) {
    constexpr Seconds kClocksGoBack = 1'793'516'400;  // 2026-11-01T07:00:00Z, from 02:00 to 01:00.
    const auto interval_of = [](std::string_view start, std::string_view end, Seconds now) {
        const auto line = fmt::format(R"({{"bytes":1,"start":"2026-11-01 {}","time":"2026-11-01 {}"}})", start, end);
        const auto interval =
            parse_transfer(line, {.time_field = "time", .start_field = "start"}, (kClocksGoBack + now) * kNsPerSecond)
                ->interval;
        return std::pair(interval.since_ns / kNsPerSecond - kClocksGoBack,
                         interval.until_ns / kNsPerSecond - kClocksGoBack);
    };
    using Pair = std::pair<Seconds, Seconds>;
    EXPECT_EQ(interval_of("01:40:00", "01:50:00", -599), Pair(-1200, -600));
    EXPECT_EQ(interval_of("01:05:00", "01:10:00", 601), Pair(300, 600));
    EXPECT_EQ(interval_of("01:50:00", "01:10:00", 601), Pair(-600, 600));
    EXPECT_EQ(interval_of("00:59:00", "01:59:59", 1), Pair(-3660, -1));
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

std::string numbered(int from, int until) {
    std::string text;
    for (int number = from; number < until; ++number) {
        text += fmt::format("line {}\n", number);
    }
    return text;
}

TEST_F(Log, GivesNoLineTwiceWhenACopyTakesItsPlace) {
    for (const int kept_from : {0, 9000}) {
        for (const bool in_place : {false, true}) {
            std::ofstream(path()) << numbered(0, 10'000);
            LogTail tail(path());
            lines_of(tail);
            append(numbered(10'000, 10'002));
            EXPECT_EQ(lines_of(tail).size(), 2U);
            if (in_place) {
                std::filesystem::resize_file(path(), 0);
                EXPECT_THAT(lines_of(tail), IsEmpty());
                append(numbered(kept_from, 10'004));
            } else {
                append(numbered(10'002, 10'003) + "line 1");
                append(numbered(kept_from, 10'004), "copy");
                std::filesystem::rename(path("copy"), path());
            }
            EXPECT_THAT(lines_of(tail), ElementsAre("line 10002", "line 10003")) << kept_from << in_place;
            append("next\n");
            EXPECT_THAT(lines_of(tail), ElementsAre("next"));
        }
    }
}

TEST_F(Log, IsNotReadAgainWhileItIsBeingCopiedOver) {
    append(numbered(0, 1000));
    LogTail tail(path());
    lines_of(tail);
    std::ofstream(path()) << numbered(0, 500);
    EXPECT_THAT(lines_of(tail), IsEmpty());
    EXPECT_TRUE(outcome.is_unsure);
    append(numbered(500, 1001));
    EXPECT_THAT(lines_of(tail), ElementsAre("line 1000"));
    EXPECT_FALSE(outcome.is_unsure);
}

TEST_F(Log, ThatWasRotatedAwayAndIsCopiedBackIsNotReadAgain) {
    append(numbered(0, 1000));
    LogTail tail(path());
    lines_of(tail);
    std::filesystem::copy_file(path(), path("log.1"));
    std::ofstream(path()) << "one\n";
    EXPECT_THAT(lines_of(tail), ElementsAre("one"));
    std::filesystem::copy_file(path("log.1"), path(), std::filesystem::copy_options::overwrite_existing);
    append("two\n");
    EXPECT_THAT(lines_of(tail), ElementsAre("two"));
}

TEST_F(Log, ThatBeginsWithTheSameBannerAfterEachRotationIsReadInFull) {
    append("banner\nold\n");
    LogTail tail(path());
    lines_of(tail);
    std::filesystem::rename(path(), path("log.1"));
    append("banner\n");
    lines_of(tail);
    append("one\n");
    EXPECT_THAT(lines_of(tail), ElementsAre("banner", "one"));
}

std::uint64_t bytes_in(Backfill& backfill) {
    Tick tick;
    backfill.move_to(tick);
    std::uint64_t counted = 0;
    for (const auto& [start, frame] : tick.frames) {
        const auto* rows = frame.find(services::dataset());
        counted += rows != nullptr ? rows->total(services::bytes) : 0;
    }
    return counted;
}

TEST_F(Log, ThatIsReplacedByAnEditedCopyCountsOnlyItsNewLines) {
    const auto line = [](std::string_view user, std::int64_t end_ns, int bytes) {
        return fmt::format("{{\"user\":\"{}\",\"t\":{},\"bytes\":{}}}\n", user, end_ns, bytes);
    };
    append("");
    const auto meter = make_log_meter({.name = "cache", .log = ServiceLogConfig{.path = path(), .time_field = "t"}});
    Backfill backfill;
    meter->poll(backfill);
    const auto recent_ns = wall_ns();
    const auto old_ns = recent_ns - 30 * kNsPerSecond;
    append(line("alice", old_ns, 100) + line("alice", recent_ns, 20));
    meter->poll(backfill);
    append(line("anonymous", old_ns, 100) + line("anonymous", recent_ns, 20) + line("anonymous", wall_ns(), 5), "copy");
    std::filesystem::rename(path("copy"), path());
    EXPECT_THAT(meter->poll(backfill), HasSubstr("edited copy"));
    EXPECT_EQ(bytes_in(backfill), 125U);
}

TEST_F(Log, WithoutTimesIsNotCountedAgainFromAnEditedCopyButIsAfterARotation) {
    const auto hundred_lines = [](std::string_view user) {
        std::string lines;
        for (int i = 0; i < 100; ++i) {
            lines += fmt::format("{{\"user\":\"{}\",\"bytes\":1,\"path\":\"/objects/{}\"}}\n", user, i);
        }
        return lines;
    };
    append("");
    const auto meter = make_log_meter({.name = "cache", .log = ServiceLogConfig{.path = path()}});
    Backfill backfill;
    meter->poll(backfill);
    append(hundred_lines("alice"));
    meter->poll(backfill);
    std::filesystem::rename(path(), path("rotated"));
    append(hundred_lines("carol"));
    EXPECT_EQ(meter->poll(backfill), "");
    EXPECT_EQ(bytes_in(backfill), 200U);

    append(hundred_lines("anonymous"), "copy");
    std::filesystem::rename(path("copy"), path());
    EXPECT_THAT(meter->poll(backfill), HasSubstr("edited copy"));
    append(hundred_lines("dave"));
    meter->poll(backfill);
    EXPECT_EQ(bytes_in(backfill), 100U);
}

TEST_F(Log, SaysSoIfItCannotTellARotationFromACopy) {
    append("same\n");
    LogTail tail(path());
    lines_of(tail);
    std::filesystem::rename(path(), path("log.1"));
    append("same\n");
    EXPECT_THAT(lines_of(tail), IsEmpty());
    EXPECT_TRUE(outcome.is_unsure);
}

TEST_F(Log, LosesNoLineOfAWriterThatDoesNotAppendAfterTruncation) {
    std::ofstream writer(path());
    LogTail tail(path());
    for (int round = 0; round < 3; ++round) {
        writer << numbered(round * 1000, round * 1000 + 1000) << std::flush;
        lines_of(tail);
        std::filesystem::resize_file(path(), 0);
        writer << "after\n" << std::flush;
        EXPECT_THAT(lines_of(tail), ElementsAre(testing::EndsWith("after"))) << round;
    }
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
