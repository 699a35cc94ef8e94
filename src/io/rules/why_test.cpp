#include "io/query/why.h"

#include <random>

#include <gmock/gmock.h>

#include "io/model/promises.h"
#include "io/rules/made_up_requests.h"

namespace inquest {
namespace {

using testing::HasSubstr;

class Why : public testing::Test {
protected:
    void serve(Seconds seconds, const std::vector<MadeUpRequests>& all, const std::string& host = "a") {
        for (const Seconds end = now + seconds; now < end; ++now) {
            history.add(host, storage_frame(now, all));
        }
    }

    Table why(const std::string& subject = "acme", Seconds since = Simulation::kStart,
              std::size_t limit = kDefaultLimit) const {
        return answer({why_query()},
                      {.command = "why", .subject = subject, .range = {since, now}, .now = now, .limit = limit},
                      history, config);
    }

    static std::vector<Cell> states_in(const Table& answer) {
        const Table& episodes = answer.sections.at(0);
        std::vector<Cell> states;
        std::ranges::transform(episodes.rows, std::back_inserter(states),
                               [&](const auto& row) { return row[episodes.column("state")]; });
        return states;
    }

    MemoryHistory history;
    Config config;
    Seconds now = Simulation::kStart;
};

TEST_F(Why, ListsEveryIncidentOfALongRangeToTheSecondAndTellsOfTheWorst) {
    serve(200, {{}});
    serve(30, {{.network_ms = 90, .state = "network-loss"}});
    serve(700, {{}});
    serve(20, {{.queue_ms = 40, .state = "client-queue"}});
    serve(100, {{}});
    serve(10, {{.server_ms = 20, .state = "server-slow"}});
    serve(20, {{}});
    serve(1, {{.network_ms = 20}});
    serve(20, {{}});
    for (const auto* subject : {"acme", "/mnt/f", "/mnt"}) {
        const auto table = why(subject);
        EXPECT_EQ(states_in(table), (std::vector<Cell>{"network-loss", "client-queue", "server-slow"}));
        EXPECT_EQ(table.figure("cause"), Cell("network"));
        EXPECT_EQ(table.figure("state_since"), Cell(Simulation::kStart + 200));
        EXPECT_EQ(table.figure("network_ms"), Cell(90.0));
    }
}

TEST_F(Why, KnowsTheUsualLevelFromBeforeTheRange) {
    const MadeUpRequests flash{.queue_ms = 0.01, .network_ms = 0.2, .server_ms = 0.1};
    serve(600, {flash});
    EXPECT_THAT(why().title, HasSubstr("no slower than usual"));
    serve(600, {{.queue_ms = 0.01, .network_ms = 0.2, .server_ms = 5}});
    EXPECT_EQ(why("acme", now - 10).figure("state"), Cell("server-slow"));
    serve(10, {flash});
    EXPECT_THAT(why("acme", now - 60).title, HasSubstr("since then all is well"));
}

TEST_F(Why, BlamesWhatRoseAndNotWhatIsLargest) {
    serve(60, {{.network_ms = 30, .state = "network-delay"}});
    EXPECT_EQ(why().figure("state"), Cell("network-delay"));
    serve(20, {{.network_ms = 30, .server_ms = 20, .state = "server-slow"}});
    EXPECT_EQ(why().figure("state"), Cell("server-slow"));
}

TEST_F(Why, FindsNoTroubleInNoiseOrInLargerRequests) {
    std::minstd_rand random(1);
    for (int second = 0; second < 800; ++second) {
        serve(1, {{.ops = 2, .network_ms = 0.1, .server_ms = std::lognormal_distribution(0.0, 0.7)(random)}});
    }
    serve(60, {{.server_ms = 9, .bytes_each = 1 << 20}});
    EXPECT_EQ(why().figure("state"), Cell("ok"));
}

TEST_F(Why, DoesNotCallATenantSlowThatIsAsFastAsEverBesideASlowOne) {
    serve(30, {{}, {.user = "globex"}});
    serve(30, {{.state = "server-slow"}, {.user = "globex", .server_ms = 90, .state = "server-slow"}});
    EXPECT_EQ(why().figure("state"), Cell("ok"));
    EXPECT_THAT(why().title, HasSubstr("it was not affected"));
    EXPECT_EQ(why("globex").figure("state"), Cell("server-slow"));
}

TEST_F(Why, SeesTroubleInATenantThatSeldomAsksAndTroubleThatComesAndGoes) {
    for (int turn = 0; turn < 40; ++turn) {
        serve(1,
              {{.ops = 1, .server_ms = turn < 20 ? 1.0 : 400}, {.user = "globex", .server_ms = turn < 20 ? 1.0 : 800}});
        serve(19, {{.user = "globex"}});
    }
    EXPECT_EQ(states_in(why()), std::vector<Cell>{"server-slow"});
    EXPECT_EQ(states_in(why("globex")), std::vector<Cell>{"server-slow"});
    EXPECT_THAT(why("globex").title, HasSubstr("It comes and goes"));
}

TEST_F(Why, DoesNotLearnWhatIsUsualFromTrouble) {
    serve(60, {{}});
    serve(600, {{.server_ms = 10, .state = "server-slow"}, {.user = "late", .server_ms = 10, .state = "server-slow"}});
    EXPECT_THAT(why("acme", now - 60).title, HasSubstr("usually take 2.10 ms"));
    EXPECT_EQ(why("late").figure("state"), Cell("server-slow"));
}

TEST_F(Why, NeverCallsANewcomerWellWhoseFewRequestsWereSlow) {
    std::minstd_rand random(1);
    for (int turn = 0; turn < 100; ++turn) {
        history.forget_before(now);
        const Seconds since = now;
        serve(20, {{.user = "globex", .network_ms = 800, .state = "network-saturated"}});
        for (auto left = 1 + random() % 7; left > 0; --left) {
            serve(1, {{.ops = 1 + random() % 2,
                       .network_ms = 100.0 + static_cast<double>(random() % 800),
                       .op = random() % 3 == 0 ? "open" : "read",
                       .state = "network-saturated"}});
        }
        EXPECT_EQ(why("acme", since).figure("state"), Cell("network-saturated")) << turn;
    }
}

TEST_F(Why, TellsOfATroubleThatHasJustBegunBeforeASlownessThatIsUsual) {
    serve(60, {{}, {.user = "far", .network_ms = 20, .server = "10.0.0.8", .state = "network-delay"}});
    serve(2,
          {{.ops = 2, .server_ms = 90, .state = "server-slow"},
           {.user = "far", .ops = 2, .network_ms = 20, .server_ms = 90, .server = "10.0.0.8", .state = "server-slow"}});
    for (const Seconds length : {2, 18}) {
        EXPECT_EQ(why("acme", now - length).figure("state"), Cell("server-slow")) << length;
        EXPECT_EQ(why("far", now - length).figure("state"), Cell("server-slow")) << length;
    }
    serve(10, {{}});
    EXPECT_EQ(why().figure("state"), Cell("ok"));
}

TEST_F(Why, BelievesTheConnectionThatANewcomerWaitsInTheQueue) {
    serve(20, {{.user = "globex", .server_ms = 23}});
    serve(5, {{.queue_ms = 80, .server_ms = 23, .state = "client-queue"}});
    EXPECT_EQ(why().figure("state"), Cell("client-queue"));
}

TEST_F(Why, SeesOneSlowSecondOfAJobThatHasHardlyBegun) {
    serve(20, {{.user = "globex"}});
    serve(1, {{.ops = 1, .op = "open"}});
    serve(1, {{.ops = 1, .server_ms = 700, .state = "server-slow"}});
    EXPECT_EQ(why().figure("state"), Cell("server-slow"));
}

TEST_F(Why, JudgesRequestsThatHaveNotEndedByTheirConnectionOrNotAtAll) {
    serve(20, {{.user = "other"}});
    serve(1, {{.ops = 0, .oldest = 0.001, .state = "ok"}});
    EXPECT_EQ(why().figure("state"), Cell{});
    EXPECT_THAT(why().title, HasSubstr("not known whether they are slow"));
    serve(1, {{.user = "other", .network_ms = 800, .state = "network-saturated"},
              {.user = "globex", .ops = 0, .oldest = 0.6, .state = "network-saturated"}});
    EXPECT_THAT(why("globex").title,
                HasSubstr("is saturated. No request ended; the oldest in flight had waited 600 ms"));
    serve(1, {{.user = "far", .ops = 0, .oldest = 0.9, .state = "network-delay"}});
    EXPECT_EQ(why("far").figure("state"), Cell{});
}

TEST_F(Why, FindsTheOneSlowHostAmongManyThatAreBusier) {
    for (int host = 0; host < 30; ++host) {
        now = Simulation::kStart;
        serve(40, {{.ops = host == 7 ? 10U : 5000}}, std::to_string(host));
        serve(20, {{.ops = host == 7 ? 10U : 5000, .server_ms = host == 7 ? 10.0 : 1}}, std::to_string(host));
    }
    EXPECT_EQ(why().figure("host"), Cell("7"));
}

TEST_F(Why, SeesSlowWritesAmongManyQuickReads) {
    serve(40, {{.ops = 5000}, {.ops = 50, .op = "write"}});
    serve(20, {{.ops = 5000}, {.ops = 50, .server_ms = 25, .op = "write"}});
    EXPECT_THAT(why().title, HasSubstr("is slow. 1000 write requests took 26.1 ms each"));
}

TEST_F(Why, NamesOnlyALoadThatCameWithTheTrouble) {
    serve(200, {{}});
    serve(200, {{.server_ms = 9}, {.user = "hog", .ops = 900}});
    serve(300, {{.server_ms = 9}, {.user = "hog", .ops = 900}, {.user = "late", .ops = 9000}});
    EXPECT_THAT(why().title, testing::AllOf(HasSubstr("Load rose: hog"), testing::Not(HasSubstr("late"))));
    EXPECT_THAT(why("acme", now - 300).title, testing::Not(HasSubstr("Load rose")));
}

TEST_F(Why, DoesNotLetOneHeldRequestHideASlowPath) {
    const MadeUpRequests held{.ops = 0, .op = "open", .oldest = 20, .error = "NFS4ERR_DELAY", .state = "ok"};
    serve(60, {{}});
    serve(10, {{}, held});
    serve(60, {{.network_ms = 30}, held});
    EXPECT_THAT(states_in(why()), testing::UnorderedElementsAre(Cell("server-slow"), Cell("network-delay")));
}

TEST_F(Why, TellsOfOneFailureOnAServerWhereTheTenantDoesLittle) {
    serve(30, {{.ops = 5000}});
    serve(1, {{.ops = 5000}, {.ops = 1, .op = "write", .server = "10.0.0.8", .file = "/b/log", .error = "EDQUOT"}});
    serve(30, {{.ops = 5000}, {.op = "lookup", .error = "ENOENT"}});
    EXPECT_EQ(states_in(why()), std::vector<Cell>{"errors"});
    EXPECT_THAT(why().title, testing::AllOf(HasSubstr("10.0.0.8 fail with EDQUOT"), HasSubstr("/b/log")));
}

TEST_F(Why, CallsSlowWhatIsUsualButSlowerThanPromised) {
    serve(60, {{.server_ms = 6}});
    EXPECT_EQ(why().figure("state"), Cell("ok"));
    config.edit<Promises>() = {
        {.match = {{{"tenant", {"ac*"}}}}, .window = 10, .quantile = 0.99, .limit_ns = 5'000'000}};
    EXPECT_EQ(why().figure("state"), Cell("server-slow"));
}

TEST_F(Why, RanksNeighboursByWhatTheyCostAndTellsTheConnectionFromTheServer) {
    serve(5, {{.user = "backup", .ops = 40, .bytes_each = 1 << 20}}, "b");
    now = Simulation::kStart;
    serve(5, {{.ops = 1000}, {.user = "globex", .ops = 500}, {.user = "initech", .ops = 400}});
    const auto table = why("acme", Simulation::kStart, 2);
    EXPECT_EQ(table.at(0, "tenant"), Cell("backup"));
    EXPECT_EQ(table.at(0, "shares"), Cell("server"));
    EXPECT_EQ(table.at(1, "shares"), Cell("connection"));
    EXPECT_EQ(table.at(2, "tenant"), Cell("(other)"));
}

TEST_F(Why, LeavesOutTroubleThatTheTenantDidNotMeetAndHasNoVerdictOnAStranger) {
    serve(10, {{}});
    serve(10, {{.user = "globex", .server_ms = 40, .state = "server-slow"}});
    EXPECT_EQ(why().figure("state"), Cell("ok"));
    EXPECT_EQ(why("initech").figure("state"), Cell{});
}

}  // namespace
}  // namespace inquest
