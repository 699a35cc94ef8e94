// Jobs, teams and usage on made-up history. Truth is what was put in.
#include <gmock/gmock.h>

#include <random>

#include "core/job_data.h"
#include "links/model/datasets.h"
#include "people/limited_history.h"
#include "product/modules.h"
#include "store/memory/memory_history.h"
#include "teams/workload_name.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

class People : public testing::Test {
protected:
    static constexpr Seconds kNovember = 1'793'509'200;  // 2026-11-01 00:00 in Chicago. At 02:00 its clocks go back.
    static constexpr const char* kChicago = "-05:00,2026-11-01T07:00:00Z/-06:00";
    static constexpr std::uint64_t kPacketBytes = 1000;
    using Amounts = std::map<std::string, std::int64_t>;

    struct Sender {
        std::string user, job;
        std::uint64_t packets;
        std::string account, cluster;
    };

    // One minute on ny-1. The switch also counts `unseen` packets.
    void minute(Seconds start, const std::vector<Sender>& senders, std::uint64_t unseen = 0, bool has_agent = true) {
        const TimeRange range{start, start + kMinute};
        Frame frame{.start = start, .span = kMinute, .coverage = {{"traffic", range}}};
        for (const auto& [user, job, packets, account, cluster] : senders) {
            const auto uid = std::to_string(5000 + user.size());
            frame.rows(traffic::dataset())
                .add({user, uid, "tool", job, "", "chi", "ny", "10.5.2.1", "10.5.1.1", "tcp", "1", "yes"},
                     {packets * kPacketBytes, 0, packets});
            if (job.starts_with("slurm:")) {
                frame.rows(jobs::dataset()).add({user, uid, job, "", "run", account, "", cluster}, {1});
            }
            unseen += packets;
        }
        frame.rows(addresses::dataset()).add({"10.5.2.1", "ny"}, {1});
        if (has_agent) {
            history.add("ny-1", std::move(frame));
        }
        Frame polled{.start = start, .span = kMinute, .coverage = {{switches::source("edge", "wan0"), range}}};
        polled.rows(switches::dataset())
            .add({"edge", "wan0", "out"}, {unseen * (kPacketBytes + 18), unseen, 0, 0, kMinute});
        history.add("hub", std::move(polled));
        switch_bytes += static_cast<std::int64_t>(unseen * (kPacketBytes + 18));
    }

    Table ask(const std::string& command, const Parameters& parameters) {
        const auto& kind = kind_named(product().queries, command);
        const auto sent = to_parameters(parse_query(kind, parameters, now, false));
        return answer_for_reader(product().queries, parse_query(kind, sent, now, false), history, config);
    }

    static Amounts amounts(const Table& table, const char* key, const char* measure = "bytes") {
        Amounts all;
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            const auto* name = std::get_if<std::string>(&table.at(row, key));
            all[name != nullptr ? *name : ""] += std::llround(number_of(table.at(row, measure)).value_or(0));
        }
        return all;
    }

    Config config = parse_config(product().sections, R"(
        sites = { chi = ["10.5.1.0/24"], ny = ["10.5.2.0/24"] }
        switch = [{ name = "edge", address = "127.0.0.1:9", community_file = "none" }]
        link = [{ name = "ny:chi", capacity = "1 Gbit/s", switch = "edge", interface = "wan0", direction = "out" }]
        team = [{ name = "rates", match = { account = "rates-*" } }, { name = "fx", match = { user = "bob" } }]
    )",
                                 "people.toml");
    MemoryHistory history;
    Seconds now = kNovember + 32 * kDay;
    std::int64_t switch_bytes = 0;
};

TEST_F(People, AMonthAddsUpToExplainAndTheSwitchAndItsPercentileIsThatOfTheRawSeriesAcrossAChangeOfClocks) {
    constexpr Seconds kDecember = kNovember + 30 * kDay + kHour;
    minute(kNovember - kMinute, {{"alice", "slurm:1", 9'000'000, "rates-eu"}});
    switch_bytes = 0;
    std::mt19937 random(kHour);
    std::map<Seconds, std::int64_t> raw;
    std::int64_t unwatched = 0;
    for (const Seconds first : {kNovember, kDecember - 4 * kHour}) {
        for (Seconds start = first; start < first + 4 * kHour; start += kMinute) {
            const std::uint64_t packets = random() % 100'000;
            const bool has_agent = (start - first) / (10 * kMinute) != 5;
            minute(start,
                   {{"alice", "slurm:1", packets, "rates-eu"}, {"alice", "slurm:2", 7, "misc"}, {"bob", "", 500}}, 100,
                   has_agent);
            if (has_agent) {
                raw[round_down(start, 5 * kMinute)] += static_cast<std::int64_t>(packets * kPacketBytes);
            } else {
                unwatched += static_cast<std::int64_t>((packets + 607) * (kPacketBytes + 18));
            }
        }
    }
    const auto in_november = switch_bytes;
    minute(kDecember, {{"alice", "slurm:1", 9'000'000, "rates-eu"}});

    const auto usage = ask("usage", {{"month", "2026-11"}, {"utc_offset", kChicago}});
    EXPECT_EQ(usage.range, (TimeRange{kNovember, kDecember}));
    auto bytes = amounts(usage, "team");
    std::int64_t sum = 0;
    std::ranges::for_each(bytes, [&](const auto& each) { sum += each.second; });
    EXPECT_EQ(sum, in_november);
    EXPECT_EQ(bytes["(unwatched time)"], unwatched);
    EXPECT_EQ(bytes["(unexplained)"], 460 * 100 * 1018);
    std::erase_if(bytes, [](const auto& each) { return each.first.starts_with('(') && each.first != "(no team)"; });
    EXPECT_EQ(bytes.size(), 3);
    EXPECT_EQ(bytes, amounts(ask("explain", {{"subject", "ny:chi"},
                                             {"by", "team"},
                                             {"since", format_time(kNovember)},
                                             {"until", format_time(kDecember)}}),
                             "team"));

    std::vector<double> rates;
    std::ranges::transform(raw, std::back_inserter(rates),
                           [](const auto& each) { return 8 * static_cast<double>(each.second) / 300; });
    std::ranges::sort(rates);
    EXPECT_EQ(amounts(usage, "team", "p95_bits_per_second")["rates"],
              std::llround(rates[(95 * rates.size() + 99) / 100 - 1]));
}

TEST_F(People, ANumberThatOneHostHasGivenToTwoJobsOfOneUserIsToldApartByTheTime) {
    minute(kNovember, {{"alice", "slurm:1", 1, "rates-eu", "old"}});
    minute(kNovember + kMinute, {{"alice", "slurm:1", 2, "misc", "new"}});
    const Parameters both{{"since", format_time(kNovember)}, {"until", format_time(kNovember + kHour)}};
    EXPECT_EQ(amounts(ask("who", both), "cluster", "sent_bytes"), (Amounts{{"old", 1000}, {"new", 2000}}));
    auto limited = both;
    limited.emplace_back("seen_by", "team=rates");
    EXPECT_EQ(amounts(ask("who", limited), "user", "sent_bytes"), (Amounts{{"alice", 1000}}));
}

TEST_F(People, ALimitedReaderLearnsThatOthersRoseUnlessAHostWasNotWatched) {
    const auto changes_in = [&](Seconds hour) {
        const Parameters asked{{"subject", "ny:chi"},
                               {"since", format_time(hour)},
                               {"until", format_time(hour + kHour)},
                               {"by", "user"},
                               {"seen_by", "team=rates"}};
        const auto sections = ask("explain", asked).sections;
        return sections.at(std::ranges::find(sections, "changes", &Table::name) - sections.begin());
    };
    for (Seconds start = kNovember; start < kNovember + 3 * kHour; start += kMinute) {
        minute(
            start,
            {{"alice", "slurm:1", 100'000, "rates-eu"}, {"bob", "", start < kNovember + kHour ? 100'000U : 900'000U}},
            0, start < kNovember + 2 * kHour + 10 * kMinute);
    }
    const auto watched = changes_in(kNovember + kHour);
    ASSERT_EQ(watched.rows.size(), 1U);
    EXPECT_EQ(watched.at(0, "user"), Cell("(others)"));
    EXPECT_THAT(watched.notes, testing::IsEmpty());
    const auto unwatched = changes_in(kNovember + 2 * kHour);
    EXPECT_THAT(unwatched.rows, testing::IsEmpty());
    EXPECT_THAT(unwatched.notes, testing::Contains(testing::HasSubstr("not compared")));
}

TEST_F(People, WhoChangesGroupsLeavesTheOldRowsBehind) {
    for (const Seconds hour : {0, 1}) {
        minute(kNovember + hour * kHour, {{"carol", "", 1U << hour}});
        Frame frame{.start = kNovember + hour * kHour};
        frame.rows(memberships::dataset()).add({"carol", "5005", hour == 0 ? "old:all" : "new:all"}, {1});
        history.add("ny-1", std::move(frame));
    }
    EXPECT_EQ(amounts(ask("who", {{"since", format_time(kNovember)}, {"by", "group"}}), "group", "sent_bytes"),
              (Amounts{{"old", 1000}, {"new", 2000}}));
}

TEST_F(People, AJobSaysWhatWasNotWatchedAndLeavesAnEarlierJobOfItsNumberOut) {
    minute(kNovember, {{"bob", "slurm:5", 1, "misc"}});
    minute(kNovember + kMinute, {});
    minute(kNovember + 2 * kMinute, {{"alice", "slurm:5", 2, "rates-eu"}});
    now = kNovember + kHour;
    const auto job = ask("job", {{"subject", "5"}});
    EXPECT_EQ(job.figure("user"), Cell("alice"));
    EXPECT_EQ(job.figure("sent_bytes"), Cell(std::int64_t{2000}));
    EXPECT_EQ(job.figure("storage_wait_ms"), Cell{});
    EXPECT_THAT(job.title, testing::HasSubstr("Storage was not watched on ny-1"));
    EXPECT_THAT(job.title, testing::HasSubstr("It may have done more"));
}

TEST_F(People, ALinkThatCarriesAllItCanIsFullThoughItIsFlatAndOldDataGivesNoDate) {
    for (Seconds start = kNovember; start < kNovember + 25 * kHour; start += kMinute) {
        minute(start, {}, 7'300'000, false);
    }
    now = kNovember + 26 * kHour;
    EXPECT_THAT(ask("forecast", {}).title, testing::HasSubstr("already full"));
    now += 30 * kDay;
    EXPECT_EQ(ask("forecast", {}).at(0, "full_on"), Cell{});
}

TEST_F(People, APodHasItsWorkloadAndNamespaceAndWhatHasLostItsJobHasNoSureTeam) {
    minute(
        kNovember,
        {{"carol", "pod:rates-prod/pricer-7d9f8b6c5d-x2k4q", 1}, {"bob", "(other)", 2}, {"(kernel)", "(kernel)", 4}});
    const auto by = [&](const char* field) {
        return amounts(ask("who", {{"since", format_time(kNovember)}, {"by", field}}), field, "sent_bytes");
    };
    EXPECT_EQ(by("team"), (Amounts{{"rates", 1000}, {"(other)", 2000}, {"(kernel)", 4000}}));
    EXPECT_EQ(by("job_name")["pricer"], 1000);
}

TEST(Workloads, AreKnownByTheSuffixesThatControllersAdd) {
    for (const auto& [pod, workload] :
         std::map<std::string_view, std::string_view>{{"web-api-5c689d88bb-7xkzq", "web-api"},
                                                      {"node-exporter-9fz2w", "node-exporter"},
                                                      {"kafka-12", "kafka"},
                                                      {"backup-29981340-q8m5d", "backup"},
                                                      {"my-redis", "my-redis"},
                                                      {"debug", "debug"},
                                                      {"-0", "-0"}}) {
        EXPECT_EQ(workload_of(pod), workload);
    }
}

}  // namespace
}  // namespace inquest
