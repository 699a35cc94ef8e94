#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "alerting/evidence.h"
#include "io/model/acceptance.h"
#include "io/query/compare.h"
#include "io/rules/made_up_requests.h"
#include "io/rules/rules.h"

namespace inquest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class WatchedStorage : public testing::Test, public StorageSimulation {
protected:
    WatchedStorage() : StorageSimulation({storage_rule()}, {.own_host = "a"}) {}
};

TEST_F(WatchedStorage, ASlowServerIsOnePageThatOpensLastsAndCloses) {
    const auto crowd = [](double server_ms) {
        std::vector<MadeUpRequests> all;
        for (const char* user : {"acme", "globex"}) {
            for (const char* op : {"read", "write"}) {
                for (const char* file : {"/mnt/1", "/mnt/2", "/mnt/3"}) {
                    all.push_back({.user = user, .server_ms = server_ms, .op = op, .file = file});
                }
            }
        }
        return all;
    };
    serve(40, crowd(1));
    serve(30, crowd(9));
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].ended_at, std::nullopt);
    serve(20, crowd(1));

    ASSERT_THAT(findings(), SizeIs(1));
    const auto page = findings()[0];
    EXPECT_EQ(page.severity, kPage);
    EXPECT_EQ(page.subject, "acme, globex on 10.0.0.9");
    EXPECT_EQ(page.started_at, kStart + 40);
    EXPECT_EQ(page.detected_at, kStart + 47);
    EXPECT_EQ(page.ended_at, kStart + 70);
    EXPECT_EQ(evidence_of(page)["cause"], "server");
    EXPECT_THAT(evidence_of(page)["command"], HasSubstr("inquest why acme --since"));
}

TEST_F(WatchedStorage, ADiskThatIsSlowOnlyForTheKernelIsANotice) {
    for (const auto& [seconds, server_ms] : {std::pair(40, 1.), {30, 9.}}) {
        live(seconds, [&, ms = server_ms] {
            auto frame = storage_frame(now);
            MadeUpRequests{.user = "(kernel)", .server_ms = ms, .server = "/dev/sda"}.add_requests_to(frame);
            store.add("a", std::move(frame));
        });
    }
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].severity, kNotice);
    EXPECT_EQ(findings()[0].only("cause"), "device");
}

TEST_F(WatchedStorage, EachPartIsBlamedForItsOwnRiseAndAQueueBehindASlowServerIsNot) {
    for (const auto& slow : std::vector<MadeUpRequests>{
             {.queue_ms = 6}, {.network_ms = 6}, {.server_ms = 6}, {.queue_ms = 12, .server_ms = 10}}) {
        serve(30, {{}});
        serve(15, {slow});
    }
    std::vector<std::string> causes;
    for (const auto& finding : findings()) {
        causes.push_back(finding.only("cause"));
    }
    EXPECT_THAT(causes, ElementsAre("queue", "network", "server", "server"));
}

TEST_F(WatchedStorage, TheNeighbourWhoseLoadRoseIsNamedAndTheOneThatWasAlwaysBusyIsNot) {
    serve(70, {{}, {.user = "steady", .ops = 5000}, {.user = "hog", .ops = 10}});
    serve(15, {{.server_ms = 9}, {.user = "steady", .ops = 5000, .server_ms = 9}, {"hog", 3000, 0.1, 1, 9}});
    ASSERT_THAT(findings(), SizeIs(1));
    const auto neighbours = evidence_of(findings()[0])["neighbours"];
    ASSERT_EQ(neighbours.size(), 1U);
    EXPECT_EQ(neighbours[0]["tenant"], "hog");
    EXPECT_EQ(neighbours[0]["before_iops"], 10);
    EXPECT_EQ(neighbours[0]["iops"], 3000);
}

TEST_F(WatchedStorage, TwoServersAreTwoCauses) {
    serve(30, {{}, {.server = "10.0.0.8"}});
    serve(15, {{.server_ms = 9}, {.server_ms = 9, .server = "10.0.0.8"}});
    EXPECT_THAT(findings(kPage), SizeIs(2));
}

TEST_F(WatchedStorage, SpikesSparseSecondsIdlenessAndGapsPageNobody) {
    serve(40, {{}});
    serve(5, {{.server_ms = 200}});
    serve(20, {{}});
    serve(30, {{.ops = 2, .server_ms = 40}});
    serve(30, {});
    serve(5, {{.server_ms = 9}});
    live(100, [] {});
    serve(5, {{.server_ms = 9}});
    serve(20, {{}});
    EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(WatchedStorage, ATenantsOwnChoicesPageNobody) {
    serve(40, {{}});
    serve(30, {{.ops = 10}});
    serve(30, {{.ops = 1000}});
    serve(30, {{.ops = 600, .network_ms = 6, .bytes_each = 1 << 20}});
    EXPECT_THAT(findings(kPage), IsEmpty());
}

TEST_F(WatchedStorage, AServerThatAnswersOnceASecondIsStillASample) {
    serve(40, {{}});
    serve(15, {{.ops = 1, .server_ms = 900}});
    EXPECT_THAT(findings(kPage), SizeIs(1));
}

TEST_F(WatchedStorage, ABaselineSurvivesARestartAndSoDoesItsFinding) {
    serve(30, {{}});
    restart();
    serve(15, {{.server_ms = 9}});
    ASSERT_THAT(findings(), SizeIs(1));
    restart(false);
    serve(30, {{.server_ms = 9}});
    restart(false);
    serve(20, {{}});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].ended_at, kStart + 75);
}

TEST_F(WatchedStorage, ADamagedBaselineIsLearnedAnew) {
    serve(30, {{}});
    restart();
    auto records = store.records("baselines", kAllTime);
    ASSERT_THAT(records, testing::Not(IsEmpty()));
    for (auto& record : records) {
        record.body.resize(record.body.size() / 2);
    }
    store.put(records);
    restart(false);
    serve(30, {{}});
    serve(15, {{.server_ms = 9}});
    EXPECT_THAT(findings(kPage), SizeIs(1));
}

TEST_F(WatchedStorage, APageWhoseTenantLeavesClosesWithoutClaimingARecovery) {
    serve(30, {{}});
    serve(15, {{.server_ms = 9}});
    serve(70, {});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].ended_at, kStart + 44);
    EXPECT_THAT(findings()[0].evidence, HasSubstr(sentence_of(Remark::went_out_of_sight)));
}

TEST_F(WatchedStorage, StuckRequestsPageWhileTheyAreStuckAndNeedNoBaseline) {
    live(40, [&] {
        const auto oldest = static_cast<double>(now + 1 - kStart);
        store.add("a",
                  storage_frame(now, {{.ops = 0, .oldest = oldest}, {.user = "globex", .ops = 0, .oldest = oldest}}));
    });
    ASSERT_THAT(findings(), SizeIs(1));
    const auto page = findings()[0];
    EXPECT_EQ(page.kind, "stuck");
    EXPECT_EQ(page.subject, "acme, globex on 10.0.0.9");
    EXPECT_EQ(page.started_at, kStart);
    EXPECT_EQ(page.detected_at, kStart + 9);
    EXPECT_EQ(page.ended_at, std::nullopt);
    serve(10, {{}});
    EXPECT_EQ(findings()[0].ended_at, kStart + 40);
}

TEST_F(WatchedStorage, APageFollowsItsEvidenceAndStaysOpen) {
    serve(100, {{}});
    serve(30, {{.server_ms = 9}});
    EXPECT_EQ(findings().at(0).only("cause"), "server");
    serve(30, {{.network_ms = 30}});
    ASSERT_THAT(findings(), SizeIs(1));
    EXPECT_EQ(findings()[0].ended_at, std::nullopt);
    EXPECT_EQ(findings()[0].only("cause"), "network");
    EXPECT_THAT(evidence_of(findings()[0])["text"],
                testing::AllOf(HasSubstr("in the network: 30.0 ms"), HasSubstr("was 'server'")));
}

TEST_F(WatchedStorage, APageStaysOpenWhileItsTenantIsSlowAndTooQuietForASample) {
    keep = 1000;
    serve(200, {{}});
    serve(20, {{.server_ms = 40}});
    serve(200, {{.ops = 2, .server_ms = 40}});
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_EQ(findings(kPage)[0].ended_at, std::nullopt);
}

TEST_F(WatchedStorage, ALongSlowDownStaysOpenUntilItIsAccepted) {
    const auto serve_every_ten_seconds = [&](Seconds seconds) {
        live(seconds,
             [&] { store.add("a", now % 10 == 0 ? storage_frame(now, {{.server_ms = 9}}) : storage_frame(now)); });
    };
    serve(40, {{}});
    look_every = keep = kMinute;
    serve_every_ten_seconds(6 * kHour + 10 * kMinute);
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_EQ(findings(kPage)[0].ended_at, std::nullopt);
    config.edit<Acceptances>() = {{"10.0.0.*", now}};
    serve_every_ten_seconds(2 * kMinute);
    EXPECT_THAT(findings(kPage)[0].remarks, ElementsAre(Remark::became_usual));
    serve(20, {{.server_ms = 90}});
    EXPECT_THAT(findings(kPage), SizeIs(2));
}

TEST_F(WatchedStorage, ATenantIsNeverItsOwnNeighbour) {
    serve(70, {{}});
    serve(30, {{.ops = 400, .server_ms = 30}});
    ASSERT_THAT(findings(kPage), SizeIs(1));
    const auto evidence = evidence_of(findings(kPage)[0]);
    EXPECT_THAT(evidence["neighbours"], IsEmpty());
    EXPECT_THAT(evidence["text"], HasSubstr("The load of acme itself rose"));
}

TEST_F(WatchedStorage, FailuresPageUntilTheSameOperationWorksAndMissesNever) {
    serve(30, {{}, {.op = "lookup", .error = "ENOENT"}});
    serve(1, {{}, {.ops = 1, .op = "write", .error = "EIO"}});
    serve(70, {{}});
    EXPECT_THAT(findings(), IsEmpty());
    serve(10, {{}, {.op = "write", .error = "ENOSPC"}});
    serve(60, {{}});
    ASSERT_THAT(findings(kPage), SizeIs(1));
    EXPECT_THAT(findings()[0].evidence, HasSubstr("ENOSPC"));
    EXPECT_EQ(findings()[0].ended_at, std::nullopt);
    serve(40, {{.op = "write"}});
    EXPECT_EQ(findings()[0].ended_at, kStart + 171);
}

// tests/fixtures/slowdowns.txt, which lab/guest/slowdowns.py recorded.
struct RecordedRun {
    struct Injection {
        TimeRange range;
        std::string cause;
    };

    std::map<Seconds, Frame> frames;
    std::vector<Seconds> changes;       // When any injection began or ended.
    std::vector<Injection> injections;  // Without the harmless ones.

    RecordedRun() {
        std::ifstream file("tests/fixtures/slowdowns.txt");
        for (std::string line; std::getline(file, line);) {
            std::istringstream words(line);
            Seconds time = 0;
            std::string kind;
            words >> time >> kind;
            time += Simulation::kStart;
            if (kind == "slow") {
                std::string cause;
                int amount = 0;
                Seconds length = 0;
                words >> cause >> amount >> length;
                changes.insert(changes.end(), {time, time + length});
                if (cause != "harmless") {
                    injections.push_back({{time, time + length}, cause});
                }
            } else {
                read_requests(words, kind, frames.try_emplace(time, storage_frame(time)).first->second);
            }
        }
    }

    static void read_requests(std::istream& words, const std::string& kind, Frame& frame) {
        MadeUpRequests requests;
        if (std::uint64_t bytes = 0; kind == "nfs") {
            words >> requests.user >> requests.op >> requests.ops >> bytes;
            requests.bytes_each = bytes / requests.ops;
        } else {
            words >> requests.op >> requests.ops;
        }
        for (double* part_ms : {&requests.queue_ms, &requests.network_ms, &requests.server_ms}) {
            words >> *part_ms;
            *part_ms /= 1000;
        }
        kind == "nfs" ? requests.add_requests_to(frame) : requests.add_calls_to(frame);
    }
};

TEST_F(WatchedStorage, RecordedSlowDownsArePagedInTimeWithTheirCauseAndRecordedCalmIsNot) {
    // An agent stores a second once it is over, and looks every two seconds.
    constexpr Seconds kLooksWithin = 3;
    RecordedRun run;
    ASSERT_THAT(run.injections, SizeIs(12));
    live(run.frames.rbegin()->first - kStart, [&] {
        if (const auto frame = run.frames.find(now); frame != run.frames.end()) {
            store.add("a", frame->second);
        }
    });

    auto pages = findings(kPage);
    std::size_t right = 0;
    Seconds slowest = 0;
    for (const auto& injection : run.injections) {
        const auto is_its = [&](const Finding& page) { return injection.range.contains(page.detected_at); };
        if (const auto page = std::ranges::find_if(pages, is_its); page != pages.end()) {
            const Seconds delay = page->detected_at + kLooksWithin - injection.range.since;
            slowest = std::max(slowest, delay);
            right += delay <= 15 && page->only("cause") == injection.cause ? 1 : 0;
            if (injection.cause == "queue") {
                EXPECT_EQ(evidence_of(*page)["neighbours"][0]["tenant"], "1003") << *page;
            }
            pages.erase(page);
        }
    }
    fmt::print("{} of {} recorded slow-downs paged with their cause, the slowest in {} s; {} notices\n", right,
               run.injections.size(), slowest, findings(kNotice).size());
    EXPECT_GE(100 * right, 95 * run.injections.size()) << testing::PrintToString(findings());
    EXPECT_THAT(pages, IsEmpty());
}

TEST(RecordedIntervals, HaveHalvesThatCompareAsUnchanged) {
    constexpr Seconds kSettlesIn = 4;
    const RecordedRun run;
    std::size_t unchanged = 0;
    for (std::size_t i = 1; i < run.changes.size(); ++i) {
        const TimeRange range{run.changes[i - 1] + kSettlesIn, run.changes[i]};
        MemoryHistory history;
        for (Seconds time = range.since; time < range.until; ++time) {
            history.add("a", run.frames.at(time));
        }
        const auto table =
            answer({compare_query()}, {.command = "compare", .range = range, .now = range.until}, history, {});
        unchanged += table.title == "No detectable change." ? 1 : 0;
    }
    fmt::print("{} of {} recorded intervals compare as unchanged\n", unchanged, run.changes.size() - 1);
    EXPECT_GE(100 * unchanged, 95 * (run.changes.size() - 1));
}

}  // namespace
}  // namespace inquest
