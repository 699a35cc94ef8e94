#include "links/ledger_keeper.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/health_data.h"
#include "core/select.h"
#include "links/model/datasets.h"
#include "links/query/asked_report.h"
#include "links/query/ledger_format.h"
#include "links/query/links.h"
#include "store/sqlite/scratch_store_test.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// Two hosts in ny send 150 flows each to two in chi, in frames of 20 s.
class KeptLedger : public testing::Test, public ScratchStore {
protected:
    static constexpr Seconds kSpan = 20;
    static constexpr Seconds kSince = kStart + kHour - 2 * kMinute;
    static constexpr TimeRange kRecorded{kSince, kSince + 3 * kMinute};
    static constexpr std::uint64_t kFlows = 150;

    KeptLedger() {
        Catalog catalog;
        for (const auto* dataset : {&traffic::dataset(), &services::dataset()}) {
            catalog.add(*dataset);
        }
        store = SqliteStore::open_for_writing(directory, catalog);
        network.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        network.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        network.links = {{"ny:chi", 1e9, {{"ny", "chi"}}}};
    }

    void deliver(const std::string& host, Frame frame) {
        keeper->note(frame, now);
        store->append({host, "1"}, std::array{NumberedFrame{++frames, std::move(frame)}});
    }

    void report(const std::string& site, int number) {
        const bool sends = site == "ny";
        const auto own = fmt::format("10.5.{}.{}", sends ? 2 : 1, number);
        for (Seconds start = kRecorded.since; start < kRecorded.until; start += kSpan) {
            Frame frame{.start = start, .span = kSpan, .coverage = {{"traffic", {start, start + kSpan}}}};
            frame.rows(addresses::dataset()).add({own, site}, {kSpan});
            for (std::uint64_t flow = 0; flow < kFlows; ++flow) {
                const auto packets = (flow + 1) * 10;
                const auto arrived = flow == 7 ? packets / 2 : packets;
                const auto user = !sends ? "www" : flow == 0 ? "5001" : fmt::format("user{}", flow % 5);
                frame.rows(traffic::dataset())
                    .add({user, "7", fmt::format("tool{}", flow % 3), fmt::format("slurm:{}", flow % 10), "",
                          sends ? "chi" : "ny", site, own,
                          fmt::format("10.5.{}.{}", sends ? 1 : 2, 1 + (number + flow) % 2), "udp",
                          std::to_string(1000 + flow), sends ? "yes" : "no"},
                         {sends ? packets * 1000 : 0, sends ? 0 : arrived * 1000, sends ? packets : 0,
                          sends ? 0 : arrived});
            }
            deliver(fmt::format("{}-{}", site, number), std::move(frame));
        }
    }

    void report_all_but_chi_2() {
        report("ny", 1);
        report("ny", 2);
        report("chi", 1);
    }

    // Returns how many parts of the work it took.
    int keep(int most_parts = 1000) {
        now += 10;
        int parts = 0;
        while (parts < most_parts && keeper->work(*store, config, leads, now)) {
            ++parts;
        }
        return parts;
    }

    LinkReport report_by(const std::vector<std::string>& by, Seconds step, bool prefers_stored) const {
        LinkInput input{*store, network, now, Detail::of({.by = by})};
        input.least_rows_for_stored = prefers_stored ? 0 : UINT64_MAX;
        return report_on(input, network.links[0], {kSince + kSpan, kRecorded.until}, step, LinkSeconds::all);
    }

    static std::set<std::string> lines_by(const std::vector<std::string>& by, const LinkReport& report) {
        std::set<std::string> lines;
        for (const auto& [start, period] : report.periods) {
            const auto rows = regroup(period.entries, by, {});
            for (std::size_t row = 0; row < rows.size(); ++row) {
                auto line = std::to_string(start);
                std::ranges::for_each(by,
                                      [&](const std::string& key) { line += fmt::format(" {}", rows.key(row, key)); });
                for (const auto measure :
                     {ledger::bytes, ledger::offered_bytes, ledger::sure_bytes, ledger::missing_bytes}) {
                    line += fmt::format(" {}", rows.value(row, measure));
                }
                lines.insert(line);
            }
        }
        return lines;
    }

    // Returns the stored ledger's sum by user.
    LinkReport expect_both_ways_agree() const {
        for (const auto& [by, step] : std::vector<std::pair<std::vector<std::string>, Seconds>>{
                 {{"user"}, kMinute}, {{"user", "job", "host"}, 0}, {{"peer"}, kSpan}}) {
            EXPECT_EQ(lines_by(by, report_by(by, step, true)), lines_by(by, report_by(by, step, false))) << by.back();
        }
        return report_by({"user"}, 0, true);
    }

    Config config;
    Network& network = config.edit<Network>();
    std::unique_ptr<Summarizer> keeper = make_ledger_keeper();
    Seconds now = kStart + 3 * kHour;
    std::uint64_t frames = 0;
    bool leads = true;
};

TEST_F(KeptLedger, AnswersByUserAndOwnerAndLeavesPeersToTheRawJoin) {
    report_all_but_chi_2();
    report("chi", 2);
    EXPECT_FALSE(report_by({"user"}, 0, true).has_stored);
    keep();
    const auto sum = expect_both_ways_agree();
    EXPECT_TRUE(sum.has_stored && sum.is_reduced);
    EXPECT_THAT(sum.notes, IsEmpty());
    EXPECT_EQ(sum.total().entries.total(ledger::offered_bytes), 8 * 2 * 10'000 * kFlows * (kFlows + 1) / 2);
    EXPECT_FALSE(report_by({"port"}, 0, true).has_stored);
    for (const auto& [unit, count] : {std::pair(Seconds{1}, 9U), {kMinute, 3}, {kHour, 2}}) {
        EXPECT_EQ(store->summaries({"", unit, kAlways}).size(), count) << unit;
    }
}

TEST_F(KeptLedger, SaysSoAndStaysExactUntilLateDataIsJoinedEvenOnAHubThatDoesNotLead) {
    report_all_but_chi_2();
    keep();
    leads = false;
    report("chi", 2);
    EXPECT_THAT(expect_both_ways_agree().notes, Contains(HasSubstr("the hub is still joining")));
    keep();
    const auto sum = expect_both_ways_agree();
    EXPECT_TRUE(sum.has_stored);
    EXPECT_THAT(sum.notes, IsEmpty());
}

TEST_F(KeptLedger, StaysExactWhenTheHubIsKilledInTheMiddleOfARedo) {
    report_all_but_chi_2();
    keep();
    network.services = {{.name = "copier", .match = {{{"user", {"user1"}}}}}};
    keep(8);
    keeper = make_ledger_keeper();
    expect_both_ways_agree();
    keep();
    EXPECT_THAT(report_by({"user"}, 0, true).notes, IsEmpty());
    EXPECT_THAT(lines_by({"service"}, report_by({"service"}, 0, true)), Contains(HasSubstr("copier")));
}

TEST_F(KeptLedger, TakesOnANameAndCountersThatComeAfterTheJoin) {
    network.services = {{.name = "copier", .match = {{{"user", {"user1"}}}}, .log = ServiceLogConfig{}}};
    report_all_but_chi_2();
    keep();
    Frame naming{.start = kRecorded.until + kMinute};
    naming.rows(aliases::dataset()).add({"user", "5001", "zoe"}, {1});
    deliver("ny-1", std::move(naming));
    EXPECT_THAT(lines_by({"user"}, expect_both_ways_agree()), Contains(HasSubstr("zoe")));

    Frame logged{.start = kSince + kMinute, .span = kSpan};
    logged.rows(services::dataset()).add({"copier", "dan", "chi"}, {1'000'000});
    deliver("ny-1", std::move(logged));
    keep();
    EXPECT_THAT(lines_by({"user"}, report_by({"user"}, 0, true)), Contains(HasSubstr("dan")));
}

TEST_F(KeptLedger, OnlyALargeFleetsLatestSecondsAreLeftToTheHub) {
    const auto asked_after_storing = [&](Seconds until, std::uint64_t fleet_rows, Seconds length) {
        store->put_summaries(std::vector{
            summary_of(network.links[0], 1, {.fleet_rows = fleet_rows}, {.range = {until - 1, until}}, {})});
        return without_unjoined(*store, network, {now - length, now}, now).until - now;
    };
    deliver("ny-1", {.start = now - 8, .coverage = {{"traffic", {now - kHour, now - 7}}}});
    EXPECT_EQ(asked_after_storing(now - 5 * kMinute, 100'000, kHour), 0) << "The hub has stopped joining.";
    EXPECT_EQ(asked_after_storing(now - 9, 1000, kHour), 0);
    EXPECT_EQ(asked_after_storing(now - 8, 100'000, kHour), -8);
    EXPECT_EQ(asked_after_storing(now - 8, 100'000, 10), 0) << "Most of the range would be missing.";
    EXPECT_EQ(asked_after_storing(now - 7, 100'000, kHour), 0) << "The agents have been silent since.";
}

TEST_F(KeptLedger, ExpiresWithTheHistoryOfItsUnit) {
    report_all_but_chi_2();
    keep();
    retention.seconds = kHour;
    maintain(now);
    EXPECT_THAT(store->summaries({"", 1, kAlways}), IsEmpty());
    EXPECT_THAT(report_by({"user"}, 0, true).notes, IsEmpty());
    maintain(now + retention.hours + kDay);
    EXPECT_EQ(sql("SELECT count(*) FROM summaries"), 0);
}

}  // namespace
}  // namespace inquest
