#include "io/remote/connection.h"

#include <random>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/clock.h"
#include "io/model/datasets.h"

namespace inquest {
namespace {

constexpr double kMs = 1e6;

// A connection with small calls, one at a time, whose ACKs are delayed for up to 40 ms as Linux's are.
class Simulated {
public:
    Simulated(double path_ms, bool probes) : probes_(probes) {
        second_.span_ns = kNsPerSecond;
        second_.socket = {
            .exists = 1, .connected = 1, .connects = 1, .is_tcp = 1, .is_young = 1, .segment_bytes = 1448};
        second_.socket.least_rtt_us = static_cast<__u32>(path_ms * 1000);
    }

    Diagnosis run(int seconds, double path_ms, double server_ms, double queue_ms = 0) {
        const double round_trip_ns = (path_ms + server_ms) * kMs;
        const auto count = static_cast<__u32>(std::max(1.0, std::min(500.0, kNsPerSecond / round_trip_ns)));
        second_.calls = {.total_ns = static_cast<__u64>((round_trip_ns + queue_ms * kMs) * count),
                         .round_trip_ns = static_cast<__u64>(round_trip_ns * count),
                         .least_round_trip_ns = static_cast<__u64>(round_trip_ns),
                         .sent_bytes = 150ULL * count,
                         .received_bytes = 4200ULL * count,
                         .answered = count};
        second_.socket.smoothed_rtt_us = static_cast<__u32>((path_ms + std::min(40.0, server_ms)) * 1000);
        second_.socket.least_rtt_us = std::min(second_.socket.least_rtt_us, second_.socket.smoothed_rtt_us);
        return tick(seconds, {Handshake::Outcome::answered, 0, path_ms * kMs});
    }

    // One more second, whose calls differ in length.
    Diagnosis mixed_second(double quickest_ms, double mean_ms) {
        auto& calls = second_.calls;
        calls.least_round_trip_ns = static_cast<__u64>(quickest_ms * kMs);
        calls.total_ns = calls.round_trip_ns = static_cast<__u64>(mean_ms * kMs * calls.answered);
        calls.sent_bytes = calls.received_bytes = 0;
        return tick(1, {});
    }

    Diagnosis hang(int seconds, Handshake::Outcome outcome) {
        second_.calls = {.oldest_ns = 9 * kNsPerSecond, .oldest_sent_ns = 9 * kNsPerSecond, .in_flight = 1};
        return tick(seconds, {outcome});
    }

    ConnectionSecond& second() { return second_; }
    int probes_sent() const { return probes_sent_; }

private:
    Diagnosis tick(int seconds, Handshake answer) {
        Diagnosis diagnosis;
        for (int i = 0; i < seconds; ++i) {
            second_.now_ns += kNsPerSecond;
            diagnosis = connection_.judge(second_);
            if (diagnosis.wants_probe && probes_) {
                answer.started_ns = second_.now_ns;
                second_.handshake = answer;
                ++probes_sent_;
            }
        }
        return diagnosis;
    }

    Connection connection_{15 * kMs};
    ConnectionSecond second_;
    bool probes_;
    int probes_sent_ = 0;
};

RC_GTEST_PROP(Connection, FindsBothPartsSoonAfterEitherChanges, ()) {
    const double first_path = *rc::gen::inRange(1, 100);
    const double first_server = *rc::gen::inRange(0, 200);
    Simulated simulated(first_path, true);
    simulated.run(5, first_path, first_server);
    const bool path_changes = *rc::gen::arbitrary<bool>();
    const double path = path_changes ? *rc::gen::inRange(1, 100) : first_path;
    const double server = path_changes ? first_server : *rc::gen::inRange(0, 200);

    const auto split = simulated.run(4, path, server).split.value();
    const double bound = std::max(2.0, 0.1 * (path + server));
    RC_ASSERT(std::abs(split.network_ns / kMs - path) <= bound);
    RC_ASSERT(std::abs(split.server_ns / kMs - server) <= bound);
}

RC_GTEST_PROP(Connection, NeverBlamesTheServerForAPathThatSlowed, (bool probes)) {
    Simulated simulated(5, probes);
    simulated.run(5, 5, 1);
    const double path = *rc::gen::inRange(6, 300);
    for (int second = 0; second < 60; ++second) {
        RC_ASSERT(simulated.run(1, path, 1).state != rpc::kServerSlow);
    }
}

RC_GTEST_PROP(Connection, DoesNotBlameTheServerForTheSecondInWhichThePathChanges, (bool probes, bool slows)) {
    Simulated simulated(5, probes);
    simulated.run(5, 5, 1);
    simulated.run(5, slows ? 5 : 50, 1);
    RC_ASSERT(simulated.mixed_second(6, *rc::gen::inRange(7, 51)).state != rpc::kServerSlow);
}

TEST(Connection, TakesNoHandshakeFromBeforeItsTimeForItsOwnPath) {
    Simulated simulated(20, true);
    simulated.second().handshake = {Handshake::Outcome::answered, -kNsPerSecond, 4 * kMs};
    for (int second = 0; second < 3; ++second) {
        EXPECT_EQ(simulated.run(1, 20, 1).state, rpc::kNetworkDelay);
    }
}

TEST(Connection, BlamesAServerThatAnswersOnlySomeCallsQuicklyFromTheNextSecondOn) {
    Simulated simulated(5, false);
    simulated.run(5, 5, 1);
    EXPECT_EQ(simulated.mixed_second(6, 40).state, rpc::kUncertain);
    for (const double mean_ms : {40, 90, 30}) {
        EXPECT_EQ(simulated.mixed_second(6, mean_ms).state, rpc::kServerSlow);
    }
}

TEST(Connection, NoticesAPathThatSlowsWhileTheServerQuickensAsMuch) {
    Simulated simulated(5, true);
    simulated.run(5, 5, 35);
    EXPECT_EQ(simulated.run(30, 35, 5).state, rpc::kNetworkDelay);
}

TEST(Connection, KnowsWithoutProbesThatAServerIsSlowerThanItsAcknowledgements) {
    EXPECT_EQ(Simulated(5, false).run(3, 5, 100).state, rpc::kServerSlow);
}

TEST(Connection, AsksForNoProbeWhileCalmAndForFewWhileSteadilySlow) {
    Simulated simulated(20, true);
    simulated.run(100, 20, 0.5);
    EXPECT_EQ(simulated.probes_sent(), 0);
    EXPECT_EQ(simulated.run(100, 20, 30).state, rpc::kServerSlow);
    EXPECT_LE(simulated.probes_sent(), 5);
}

TEST(Connection, DoesNotTrustTheFloorOfAConnectionWhoseHandshakeIsForgotten) {
    for (const bool probes : {false, true}) {
        Simulated simulated(35, probes);
        simulated.second().socket.is_young = 0;
        EXPECT_EQ(simulated.run(4, 5, 30).state, probes ? rpc::kServerSlow : rpc::kUncertain);
    }
}

TEST(Connection, KeepsItsFloorWhenTcpForgetsIt) {
    Simulated simulated(5, false);
    simulated.run(2, 5, 30);
    simulated.second().socket.least_rtt_us = 35'000;
    EXPECT_NEAR(simulated.run(2, 5, 30).split.value_or(Split{}).network_ns, 5 * kMs, 1);
}

TEST(Connection, ForgetsItsFloorWhenANewMountTakesTheOldTransportsPlace) {
    Simulated simulated(5, false);
    simulated.run(2, 5, 1);
    simulated.second().socket.source_port = 700;
    simulated.second().socket.least_rtt_us = 50'000;
    const auto diagnosis = simulated.run(1, 50, 1);
    EXPECT_EQ(diagnosis.state, rpc::kNetworkDelay);
    EXPECT_EQ(diagnosis.socket_events.reconnects, 0);
}

TEST(Connection, BlamesAServerThatKeepsItsWindowShut) {
    Simulated simulated(1, false);
    simulated.second().socket.window_full = 1;
    const auto diagnosis = simulated.hang(2, Handshake::Outcome::silent);
    EXPECT_EQ(diagnosis.state, rpc::kServerSlow);
    EXPECT_TRUE(diagnosis.socket_events.window_stalled);
}

TEST(Connection, BlamesTheQueueUnlessItFormsBehindASlowServer) {
    EXPECT_EQ(Simulated(1, true).run(3, 1, 3, 90).state, rpc::kClientQueue);
    EXPECT_EQ(Simulated(1, true).run(3, 1, 30, 90).state, rpc::kServerSlow);
}

TEST(Connection, SeesAFastPathOrServerThatSlowsFarBelowTheBackstop) {
    for (const auto& [path_ms, server_ms, state] :
         {std::tuple(1.0, 0.1, rpc::kNetworkDelay), {0.2, 5.0, rpc::kServerSlow}}) {
        Simulated simulated(0.2, true);
        simulated.second().usual = {0, 0.2 * kMs, 0.1 * kMs};
        EXPECT_EQ(simulated.run(30, 0.2, 0.1).state, rpc::kOk);
        const auto diagnosis = simulated.run(5, path_ms, server_ms);
        EXPECT_EQ(diagnosis.state, state);
        EXPECT_NEAR(diagnosis.split.value_or(Split{}).network_ns / kMs, path_ms, 0.05);
    }
}

TEST(Connection, DoesNotProbeAtEveryTurnOfANoisyServer) {
    Simulated simulated(0.2, true);
    std::minstd_rand noise(1);
    for (int second = 0; second < 600; ++second) {
        simulated.run(1, 0.2, std::uniform_real_distribution(0.1, 0.3)(noise));
    }
    EXPECT_LE(simulated.probes_sent(), 600 / 15);
}

TEST(Connection, BlamesNeitherSideBehindAProxy) {
    Simulated simulated(0.02, true);
    simulated.second().is_proxied = true;
    EXPECT_EQ(simulated.run(10, 0.02, 1).state, rpc::kOk);
    const auto diagnosis = simulated.run(5, 0.02, 5);
    EXPECT_EQ(diagnosis.state, rpc::kUncertain);
    EXPECT_TRUE(!diagnosis.split && simulated.probes_sent() == 0);
    EXPECT_EQ(simulated.hang(2, Handshake::Outcome::answered).state, rpc::kUncertain);
}

TEST(Connection, TellsAHungServerFromADeadPathOnlyWithAProbe) {
    EXPECT_EQ(Simulated(1, true).hang(2, Handshake::Outcome::answered).state, rpc::kServerSlow);
    EXPECT_EQ(Simulated(1, true).hang(2, Handshake::Outcome::silent).state, rpc::kUnreachable);
    EXPECT_EQ(Simulated(1, false).hang(2, Handshake::Outcome::silent).state, rpc::kUncertain);
}

TEST(Connection, GivesNoSplitForLargeRepliesUntilTheirTransferIsMeasured) {
    Connection connection(15 * kMs);
    ConnectionSecond second{.now_ns = kNsPerSecond, .span_ns = kNsPerSecond};
    second.socket = {.exists = 1, .connected = 1, .is_tcp = 1, .least_rtt_us = 100, .segment_bytes = 1448};
    second.calls = {.total_ns = 8'000'000'000,
                    .round_trip_ns = 8'000'000'000,
                    .least_round_trip_ns = 150'000'000,
                    .received_bytes = 48 << 18,
                    .answered = 48};
    const auto unmeasured = connection.judge(second);
    EXPECT_EQ(unmeasured.state, rpc::kUncertain);
    EXPECT_TRUE(unmeasured.wants_samples && !unmeasured.split);

    second.samples.assign(60, {.is_tcp = 1, .segment_bytes = 1448, .reply_arriving = 1});
    EXPECT_EQ(connection.judge(second).state, rpc::kNetworkSaturated);
}

}  // namespace
}  // namespace inquest
