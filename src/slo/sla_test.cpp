#include <gmock/gmock.h>

#include "base/error.h"
#include "io/model/errors.h"
#include "io/query/compare.h"
#include "io/query/view.h"
#include "slo/objective.h"
#include "slo/settings.h"
#include "slo/sla.h"
#include "store/memory/memory_history.h"

namespace inquest {
namespace {

class Tenancy : public testing::Test {
protected:
    static constexpr Seconds kStart = 1'800'000'000;

    struct Load {
        std::uint64_t ops = 100;
        std::uint64_t latency_ms = 2;
        std::uint64_t slow_ops = 0;  // More requests, of 50 ms.
        Seconds oldest = 0;
        std::string server = "old";
        std::string user = "acme";
        std::string op = "read";
        std::uint64_t size = 4096;
        std::string error;
    };

    Tenancy() {
        config.edit<Slas>() = {{.name = "gold",
                                .match = {{{"tenant", {"acme"}}}},
                                .latencies = {{"p99", 0.99, 10'000'000}},
                                .min_iops = 200,
                                .max_iops = 5000}};
    }

    void serve(Seconds seconds, const std::vector<Load>& loads, const std::string& host = "a") {
        for (const Seconds end = now + seconds; now < end; ++now) {
            Frame frame{.start = now, .coverage = {{"nfs", {now, now + 1}}}};
            for (const auto& load : loads) {
                const auto ops = load.ops + load.slow_ops;
                const auto total_ns = (load.ops * load.latency_ms + load.slow_ops * 50) * 1'000'000;
                const auto network_ns = ops * 500'000;
                Rows& rows = frame.rows(io::nfs_requests());
                const auto row =
                    rows.add({load.user, "1", "", "", "/", load.server, "/mnt", "", load.op, load.error, "",
                              std::to_string(load.size)},
                             {ops, ops * load.size, load.error.empty() ? 0 : ops, 0, total_ns, ops, 0, network_ns,
                              total_ns - network_ns, 0, static_cast<std::uint64_t>(load.oldest * kNsPerSecond),
                              io::is_outage(load.error, load.op) ? ops : 0});
                rows.histogram(row).record(load.latency_ms * 1'000'000, load.ops);
                rows.histogram(row).record(50'000'000, load.slow_ops);
            }
            history.add(host, std::move(frame));
        }
    }

    // Beside what `serve` has added for those seconds.
    void serve_disk(TimeRange range, const std::string& user, const std::string& problem_of_libnfs = {}) {
        for (Seconds second = range.since; second < range.until; ++second) {
            const TimeRange own{second, second + 1};
            Frame frame{.start = second, .coverage = {{"io:block", own}, {"io:libnfs", own, problem_of_libnfs}}};
            Rows& rows = frame.rows(io::requests());
            const auto row =
                rows.add({user, "1", "", "", "/", "/dev/sda", "", "/dev/sda", "write", "", "", "4096", "block"},
                         {100, 409'600, 0, 0, 4'000'000'000});
            rows.histogram(row).record(40'000'000, 100);
            history.add("a", std::move(frame));
        }
    }

    Table ask(const std::string& command, Parameters more = {}) const {
        more.insert(more.begin(), {{"since", std::to_string(kStart)}, {"until", std::to_string(now)}});
        return answer({sla_query(), compare_query()}, parse_query(command, more, now + kHour), history, config);
    }

    void promise(const std::string& keys) {
        const SectionReader protocols{
            {}, [](const Section&, Config& own) { own.edit<io::Protocols>().names = {"nfs", "block", "libnfs"}; }};
        config = parse_config(std::array{protocols, sla_section()}, "[[sla]]\nname = \"gold\"\n" + keys, "slas.toml");
    }

    double minutes(const std::string& verdict) const {
        return number_of(ask("sla").at(0, verdict + "_minutes")).value_or(-1);
    }

    MemoryHistory history;
    Config config;
    Seconds now = kStart;
};

TEST_F(Tenancy, EachMinuteOfAnSlaHasOneVerdictAndOnlyWhatWasOwedCountsInItsAttainment) {
    serve(180, {{.ops = 199, .slow_ops = 1}});
    serve(60, {{.ops = 196, .slow_ops = 4}});
    serve(120, {{.latency_ms = 90, .user = "globex"}});
    serve(60, {{.ops = 6000, .latency_ms = 90}});
    now += 240;
    const auto report = ask("sla");
    ASSERT_EQ(report.rows.size(), 1U);
    EXPECT_EQ(report.at(0, "attainment"), Cell(0.75));
    for (const auto& [verdict, expected] :
         {std::pair{"met", 3}, {"breach", 1}, {"idle", 2}, {"over_limit", 1}, {"unknown", 4}}) {
        EXPECT_EQ(minutes(verdict), expected) << verdict;
    }
    EXPECT_EQ(report.sections.at(0).at(0, "since"), Cell(kStart + 180));
    EXPECT_EQ(report.gaps.size(), 1U);
}

TEST_F(Tenancy, ABreachOfSeveralWindowsHasTheReasonOfTheWorst) {
    promise("match = { tenant = \"acme\" }\nmin_iops = 200\n");
    for (const std::uint64_t ops : {199, 20, 100}) {
        serve(60, {{.ops = ops, .latency_ms = 50}});
    }
    const auto breaches = ask("sla").sections.at(0);
    ASSERT_EQ(breaches.rows.size(), 1U);
    EXPECT_THAT(std::get<std::string>(breaches.at(0, "reason")), testing::StartsWith("at worst, it got 20"));
}

TEST_F(Tenancy, LeastIopsAreOwedOnlyToATenantThatKeepsAsking) {
    serve(60, {{.ops = 20}});
    serve(5, {{.ops = 2000, .latency_ms = 8}});
    serve(55, {});
    EXPECT_EQ(minutes("breach"), 0);
    serve(60, {{.ops = 125, .latency_ms = 8}});
    EXPECT_EQ(minutes("breach"), 1);
}

TEST_F(Tenancy, AHungServerIsABreachThoughItHasNoPercentile) {
    serve(60, {{.ops = 0, .oldest = 45}});
    EXPECT_EQ(minutes("breach"), 1);
}

TEST_F(Tenancy, FailuresBreachALatencyObjectiveAndMissesAndLocksDoNot) {
    serve(60, {{}, {.op = "lookup", .error = "ENOENT"}, {.ops = 0, .oldest = 50, .op = "lock", .error = "(lock)"}});
    EXPECT_EQ(minutes("met"), 1);
    serve(60, {{.ops = 300}, {.ops = 10, .op = "write", .error = "ENOSPC"}});
    const auto report = ask("sla");
    EXPECT_EQ(report.at(0, "attainment"), Cell(0.5));
    EXPECT_EQ(report.sections.at(0).at(0, "reason"),
              Cell("600 of 18600 requests failed with ENOSPC (no space is left)"));
    EXPECT_EQ(report.sections.at(0).at(0, "state"), Cell("errors"));
}

TEST_F(Tenancy, AvailabilityCountsFailuresAndHangsButNoTryLater) {
    promise("match = { tenant = \"acme\" }\navailability = \"99,9 %\"");
    serve(60, {{.ops = 999}, {.ops = 1, .error = "EIO"}, {.error = "NFS4ERR_DELAY"}});
    EXPECT_EQ(minutes("met"), 1);
    EXPECT_EQ(ask("sla").at(0, "availability"), Cell(0.999));
    serve(60, {{.ops = 998}, {.ops = 2, .error = "EIO"}});
    serve(60, {{.ops = 0, .oldest = 45, .error = "NFS4ERR_GRACE"}});
    EXPECT_EQ(minutes("breach"), 2);
    EXPECT_THROW(promise("match = { tenant = \"acme\" }\navailability = \"0.999\""), Error);
}

TEST(Objective, AHangInAnHourOfHistoryBreachesForItsOwnLength) {
    const SlaConfig sla{.availability = 0.999};
    const auto judgement = judge_tenant(sla, {.seconds = kHour, .ops = 9000, .oldest_ns = 1490 * kNsPerSecond});
    EXPECT_EQ(judgement.verdict, Verdict::breach);
    EXPECT_EQ(judgement.breached_seconds, 25 * kMinute);
    EXPECT_EQ(judge_tenant(sla, {.seconds = kMinute, .ops = 900, .oldest_ns = 25 * kNsPerSecond}).verdict,
              Verdict::breach);
    EXPECT_EQ(judge_tenant(sla, {.seconds = kMinute, .ops = 900, .oldest_ns = 3 * kNsPerSecond}).verdict, Verdict::met);
}

TEST_F(Tenancy, CompareKeepsAHostThatRestartedAndSeesFailures) {
    serve(240, {{}});
    now = kStart;
    serve(120, {{}}, "b");
    now += 10;
    serve(110, {{.latency_ms = 50}}, "b");
    EXPECT_THAT(ask("compare").title, testing::StartsWith("Changed: mean_ms +1200.0%"));
    serve(240, {{.error = "ENOSPC"}});
    EXPECT_THAT(ask("compare", {{"where", "host=a"}}).title, testing::HasSubstr("failed_share higher"));
}

TEST_F(Tenancy, AnSlaCanChooseByOperationSizeAndProtocol) {
    serve(60, {{.op = "write"}, {.latency_ms = 40, .op = "write", .size = 1 << 20}, {.latency_ms = 40}});
    for (const auto& [match, verdict] : {std::pair("op = \"WRITE\", max_size = \"64 kB\"", "met"),
                                         {"op = \"write\"", "breach"},
                                         {"max_size = \"64KiB\", protocol = \"nfs\"", "breach"},
                                         {"protocol = \"block\"", "unknown"}}) {
        promise(std::string("p99 = \"10ms\"\nmatch = { tenant = \"acme\", ") + match + " }");
        EXPECT_EQ(minutes(verdict), 1) << match;
    }
}

TEST_F(Tenancy, ATenantOnADiskIsJudgedAndIsNotCalledIdleWhileLibnfsGoesUnwatchedOnItsHost) {
    serve(180, {});
    serve_disk({kStart, kStart + 60}, "acme");
    serve_disk({kStart + 60, kStart + 120}, "(kernel)");
    serve_disk({kStart + 120, now}, "(kernel)", "a process uses libnfs");
    promise("p99 = \"10ms\"\nmatch = { tenant = \"*\" }");
    EXPECT_EQ(ask("sla").rows.size(), 1U);
    EXPECT_EQ(std::tuple(minutes("breach"), minutes("idle"), minutes("unknown")), std::tuple(1., 1., 1.));
}

TEST_F(Tenancy, ADiskThatGetsBusyIsNoChangeOfNfs) {
    serve(240, {{}});
    serve_disk({kStart + 120, now}, "acme");
    const auto answer = ask("compare");
    EXPECT_EQ(answer.title, "No detectable change.");
    EXPECT_THAT(answer.notes, testing::Contains(testing::HasSubstr("--where protocol=block")));
    EXPECT_THAT(ask("compare", {{"where", "protocol=*"}}).title, testing::HasSubstr("mean_ms +"));
}

TEST_F(Tenancy, HeadroomIsUnknownWithoutEvidenceAndASlowOrFailingServerIsLast) {
    for (const std::uint64_t ops : {100, 400, 100, 400}) {
        serve(15, {{.ops = 1000, .latency_ms = 250, .server = "at its limit", .user = "globex"},
                   {.latency_ms = 1, .server = "steady", .user = "globex"},
                   {.ops = ops, .server = "proven", .user = "globex"},
                   {.latency_ms = 1, .server = "full", .user = "globex", .error = "ENOSPC"}});
    }
    const auto ranking = ask("sla", {{"by", "server"}});
    std::vector<std::pair<Cell, Cell>> found;
    std::ranges::transform(ranking.rows, std::back_inserter(found),
                           [](const auto& row) { return std::pair(row[1], row[2]); });
    EXPECT_EQ(found, (decltype(found){{"proven", 1.0}, {"steady", {}}, {"full", 0.0}, {"at its limit", {}}}));
}

TEST_F(Tenancy, CompareLeavesOutAHostThatOneSideLacks) {
    serve(120, {{}});
    now -= 60;
    serve(60, {{.latency_ms = 9}}, "b");
    EXPECT_EQ(ask("compare").title, "No detectable change.");
    EXPECT_THAT(ask("compare").notes, testing::Contains(testing::EndsWith("leaves out b")));
}

TEST_F(Tenancy, CompareShowsSizeAndThroughputBesideIops) {
    serve(60, {{.ops = 800}});
    serve(60, {{.size = 32768}});
    EXPECT_EQ(ask("compare").title, "Changed: iops -87.5%, request_bytes +700.0%. As many bytes a second were moved.");
}

TEST_F(Tenancy, ATenantThatWasNeverSeenHasARowButNoAttainment) {
    serve(60, {{.user = "globex"}});
    EXPECT_EQ(ask("sla").at(0, "subject"), Cell("acme"));
    EXPECT_EQ(ask("sla").at(0, "attainment"), Cell{});
}

TEST_F(Tenancy, ServersAreRankedByHeadroomAndThenByLoad) {
    for (const std::uint64_t queueing_ms : {2, 8, 8, 8}) {
        serve(15, {{.latency_ms = queueing_ms, .server = "queueing", .user = "globex"},
                   {.ops = 900, .server = "busy", .user = "globex"},
                   {.server = "quiet", .user = "globex"},
                   {.latency_ms = 12, .server = "breaching"}});
    }
    const auto ranking = ask("sla", {{"by", "server"}});
    std::vector<Cell> servers;
    servers.reserve(ranking.rows.size());
    for (std::size_t row = 0; row < ranking.rows.size(); ++row) {
        servers.push_back(ranking.at(row, "server"));
    }
    EXPECT_EQ(servers, (std::vector<Cell>{"quiet", "busy", "queueing", "breaching"}));
    EXPECT_EQ(ranking.at(1, "iops"), Cell(900.0));
    EXPECT_NEAR(number_of(ranking.at(2, "headroom")).value_or(0), 2 / 6.5, 1e-9);
}

TEST_F(Tenancy, CompareSaysWhichPartChangedAtAGivenTime) {
    serve(40, {{}});
    serve(80, {{.latency_ms = 3}});
    const auto table = ask("compare", {{"at", std::to_string(kStart + 40)}});
    std::map<Cell, Cell> verdicts;
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
        verdicts[table.at(row, "measure")] = table.at(row, "verdict");
    }
    EXPECT_EQ(verdicts["server_ms"], Cell("higher"));
    EXPECT_EQ(verdicts["p99_ms"], Cell("higher"));
    EXPECT_EQ(verdicts["network_ms"], Cell("no detectable change"));
    EXPECT_EQ(verdicts["iops"], Cell("no detectable change"));
    EXPECT_THAT(table.title, testing::HasSubstr("mean_ms +50.0%"));
}

TEST_F(Tenancy, CompareDoesNotCallALargeStepInsideOneSideNoChange) {
    serve(100, {{}});
    serve(20, {{.latency_ms = 40}});
    const auto table = ask("compare", {{"at", std::to_string(kStart + 60)}});
    EXPECT_NE(table.figure("changed"), Cell(std::int64_t{0})) << table.title;
}

TEST_F(Tenancy, CompareTakesTwoSetsOfServers) {
    serve(60, {{.latency_ms = 4}, {.server = "new-1"}, {.server = "new-2"}});
    const auto table = ask("compare", {{"a", "server=old"}, {"b", "server=new-*"}});
    EXPECT_THAT(table.title, testing::StartsWith("Changed: iops +100.0%, mean_ms -50.0%"));
    EXPECT_THROW(ask("compare", {{"a", "server=old"}}), Error);
}

TEST_F(Tenancy, CompareTellsNoChangeFromNoDataAndAGapFromFewerIops) {
    serve(6, {{}});
    EXPECT_EQ(ask("compare").figure("changed"), Cell{});
    serve(70, {{}});
    now += 14;
    serve(30, {{}});
    EXPECT_EQ(ask("compare").title, "No detectable change.");
    EXPECT_EQ(ask("compare").gaps.size(), 1U);
}

}  // namespace
}  // namespace inquest
