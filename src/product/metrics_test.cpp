#include "daemon/metrics/metrics.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"
#include "core/health_data.h"
#include "io/query/view.h"
#include "product/modules.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::Not;

Frame frame_of(std::string_view user, std::uint64_t sent_bytes, std::string_view site = "chi") {
    Frame frame;
    std::vector<std::string_view> keys(traffic::dataset().keys.size());
    keys[traffic::user] = user;
    keys[traffic::site] = site;
    auto& rows = frame.rows(traffic::dataset());
    rows.add(rows.row(keys), std::vector{sent_bytes});
    return frame;
}

void no_store(const std::function<void(const History&, const Config&)>& /*look*/) {
    throw Error("the store is down");
}

std::string page_after(const std::vector<Frame>& frames) {
    Metrics metrics(product(), no_store, Sight::own_host);
    metrics.count(frames, {});
    return metrics.text();
}

TEST(Metrics, ANameStaysInsideItsLabel) {
    EXPECT_THAT(page_after({frame_of("a\"} 1\n\\\x1b[2J\xff", 7)}),
                HasSubstr(R"(inquest_user_bytes_total{user="a\"} 1\\x0a\\\\x1b[2J\\xff",direction="sent"} 7)"));
}

TEST(Metrics, LoopbackCountsForItsSiteAndForNoUser) {
    const auto page = page_after({frame_of("alice", 7, traffic::kLoopbackSite)});
    EXPECT_THAT(page, HasSubstr(R"x(inquest_site_bytes_total{site="(loopback)",direction="sent"} 7)x"));
    EXPECT_THAT(page, Not(HasSubstr("alice")));
}

TEST(Metrics, AMinuteRaisesItsCounterEvenlyOverTheNextOne) {
    FrameCounters counters(product());
    auto minute = frame_of("alice", 6001);
    minute.span = kMinute;
    minute.start = wall_seconds();
    counters.count("ny-1", minute, {}, 0);
    for (const auto& [second, bytes] : {std::pair(15, 1500), {30, 3000}, {60, 6001}, {75, 6001}}) {
        MetricsWriter out;
        counters.write(out, second * kNsPerSecond);
        EXPECT_THAT(out.text(), HasSubstr(fmt::format("{{user=\"alice\",direction=\"sent\"}} {}\n", bytes)));
    }
}

TEST(Metrics, ALateMinuteIsCountedBeforeTheNextOneComes) {
    FrameCounters counters(product());
    auto minute = frame_of("alice", 6001);
    minute.span = kMinute;
    minute.start = wall_seconds() - kMinute - 40;
    counters.count("ny-1", minute, {}, 0);
    MetricsWriter out;
    counters.write(out, 25 * kNsPerSecond);
    EXPECT_THAT(out.text(), HasSubstr("{user=\"alice\",direction=\"sent\"} 6001\n"));
}

Frame at_second(Seconds start, Frame frame = {}) {
    frame.start = start;
    frame.span = 1;
    return frame;
}

TEST(Metrics, AUsersFirstBytesWaitForTheNameThatTheirOwnHostGives) {
    Metrics metrics(product(), no_store, Sight::own_host);
    const auto send = [&](const std::string& host, const Frame& frame) { metrics.count(host, frame, {}); };
    auto naming = at_second(11);
    naming.rows(aliases::dataset()).add({"user", "5001", "alice"}, {1});
    send("ny-1", at_second(10, frame_of("5001", 7)));
    send("ny-2", at_second(10, frame_of("5001", 30)));
    send("ny-3", at_second(10, frame_of("5003", 500)));
    send("ny-1", naming);
    EXPECT_THAT(metrics.text(), HasSubstr("{user=\"alice\",direction=\"sent\"} 7\n"));
    EXPECT_THAT(metrics.text(), Not(HasSubstr("user=\"500")));

    // No name comes: ny-2 goes on without one, and ny-3 falls silent.
    send("ny-2", at_second(13));
    EXPECT_THAT(metrics.text(), HasSubstr("{user=\"5001\",direction=\"sent\"} 30\n"));
    send("ny-2", at_second(300));
    EXPECT_THAT(metrics.text(), HasSubstr("{user=\"5003\",direction=\"sent\"} 500\n"));
}

TEST(Metrics, ALatencyIsUnderTheFirstBoundThatExceedsIt) {
    Frame frame;
    std::vector<std::string_view> keys(io::nfs_requests().keys.size());
    keys[io::user] = "alice";
    auto& rows = frame.rows(io::nfs_requests());
    auto& histogram = rows.histogram(rows.row(keys));
    for (const std::uint64_t ns : {5ULL, (1ULL << 20) - 1, (1ULL << 20) + 1, 1ULL << 50}) {
        histogram.record(ns);
    }
    const auto page = page_after({frame});

    for (const auto& [bound, count] : std::map<std::string, int>{{"6.5536e-05", 1},
                                                                 {"0.000524288", 1},
                                                                 {"0.001048576", 2},
                                                                 {"0.002097152", 3},
                                                                 {"17.179869184", 3},
                                                                 {"+Inf", 4}}) {
        EXPECT_THAT(page, HasSubstr(fmt::format("_bucket{{tenant=\"alice\",le=\"{}\"}} {}\n", bound, count)));
    }
}

TEST(Metrics, LossesAndMissedSecondsAreCounted) {
    Frame frame;
    frame.count_loss("traffic", "packets lost detail", 3);
    frame.cover({"nfs", {10, 12}, "no module"});
    const auto page = page_after({frame, frame});

    EXPECT_THAT(page, HasSubstr("inquest_losses_total{source=\"traffic\",what=\"packets lost detail\"} 6\n"));
    EXPECT_THAT(page, HasSubstr("inquest_source_seconds_total{source=\"nfs\",state=\"missed\"} 4\n"));
}

TEST(Metrics, AFailingStoreIsSaidAndItsGaugesAreLeftOut) {
    const auto page = Metrics(product(), no_store, Sight::everything).text();
    EXPECT_THAT(page, HasSubstr("inquest_query_success{query=\"links\"} 0\n"));
    EXPECT_THAT(page, Not(HasSubstr("inquest_link_")));
}

}  // namespace
}  // namespace inquest
