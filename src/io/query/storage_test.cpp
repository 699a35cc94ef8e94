#include "io/query/storage.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "io/query/latency.h"
#include "io/query/view.h"
#include "store/memory/memory_history.h"

namespace inquest {
namespace {

class StorageHistory : public testing::Test {
protected:
    static constexpr Seconds kStart = 1'800'000'000;

    // Each second, `user` makes `ops` reads of one file on a connection in this state.
    void live(Seconds seconds, std::string_view state, std::uint64_t latency_ms, std::uint64_t ops = 10,
              const std::string& user = "alice", const std::string& host = "a") {
        for (const Seconds end = now + seconds; now < end; ++now) {
            Frame frame{.start = now, .coverage = {{"nfs", {now, now + 1}}, {"rpc", {now, now + 1}}}};
            const std::uint64_t total_ns = ops * latency_ms * 1'000'000;
            Rows& requests = frame.rows(io::nfs_requests());
            const auto row =
                requests.add({user, "1", "cat", "", "/", "10.0.0.9", "/mnt", "/mnt/" + user + "/f", "read"},
                             {ops, ops * 4096, 0, 0, total_ns, ops, 0, 0, total_ns});
            requests.histogram(row).record(latency_ms * 1'000'000, ops);
            frame.rows(io::connections())
                .add({"10.0.0.9", "nfs", "tcp/700", state, "", "passive"}, {ops, 1, ops, 0, 0, total_ns});
            history.add(host, std::move(frame));
        }
    }

    Table ask(const std::string& command, std::map<std::string, std::string> options = {}) {
        return answer(kinds, {.command = command, .range = {kStart, now}, .now = now, .options = std::move(options)},
                      history, {});
    }

    std::vector<QueryKind> kinds{nfs_query(), latency_query(), rpc_query()};
    MemoryHistory history;
    Seconds now = kStart;
};

TEST_F(StorageHistory, PercentilesComeFromAllRequestsAndNotFromTheSecondsOwn) {
    live(1, rpc::kOk, 1, 995);
    live(5, rpc::kServerSlow, 500, 1);
    EXPECT_NEAR(number_of(ask("nfs").at(0, "p99_ms")).value_or(0), 1, 0.07);
}

TEST_F(StorageHistory, AGapDoesNotLowerIops) {
    live(10, rpc::kOk, 1);
    now += 50;
    live(10, rpc::kOk, 1);
    const auto table = ask("nfs");
    EXPECT_EQ(table.at(0, "iops"), Cell(10.0));
    EXPECT_EQ(table.gaps.size(), 1U);
}

TEST_F(StorageHistory, AHostsGapDoesNotLowerItsIopsWhileAnotherIsWatched) {
    live(10, rpc::kOk, 1, 110);
    now = kStart;
    live(50, rpc::kOk, 1, 10, "bob", "b");
    const Query query{.command = "nfs", .range = {kStart, now}, .now = now, .by = {"host"}};
    const auto table = answer(kinds, query, history, {});
    EXPECT_EQ(table.at(0, "iops"), Cell(110.0));
    EXPECT_EQ(table.at(1, "iops"), Cell(10.0));

    const Query of_one{.command = "nfs", .range = query.range, .now = now, .where = {{"host", "a"}}};
    EXPECT_EQ(answer(kinds, of_one, history, {}).at(0, "iops"), Cell(110.0));
}

TEST_F(StorageHistory, RpcShowsFreshTroubleBesideTheCommonestState) {
    live(100, rpc::kOk, 1);
    live(8, rpc::kUnreachable, 1);
    const auto table = ask("rpc");
    EXPECT_EQ(table.at(0, "state"), Cell("ok"));
    EXPECT_EQ(table.at(0, "latest_state"), Cell("unreachable"));
    EXPECT_EQ(table.at(0, "trouble_seconds"), Cell(std::int64_t{8}));
}

TEST_F(StorageHistory, SlowSaysHowManyRequestsWereNotKeptAndRefusesANumberWithoutAUnit) {
    live(5, rpc::kOk, 4);
    EXPECT_THAT(ask("nfs", {{"slow", "2ms"}}).notes, testing::Contains(testing::HasSubstr("0 of at least 50")));
    EXPECT_THROW(ask("nfs", {{"slow", "50"}}), Error);
}

}  // namespace
}  // namespace inquest
