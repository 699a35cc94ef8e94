#include "io/diagnosis/moment.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "io/model/shapes.h"

namespace inquest::io {
namespace {

constexpr double kStallNs = kNsPerSecond;

Verdict verdict_of(std::string_view state, std::string reason = {}) {
    return {std::string(state), std::move(reason)};
}

// The connection's reason holds only for the connection's own state.
Verdict agreeing(std::string_view state, const Verdict& connection) {
    return state == connection.state ? connection : verdict_of(state);
}

Trouble stall(const Moment& moment, Verdict verdict, double waited_ns) {
    const auto seconds = std::clamp<Seconds>(std::llround(waited_ns / kNsPerSecond), 1, moment.range.length());
    return {std::move(verdict), Trouble::Degree::stalled, seconds};
}

std::optional<Trouble> stall_in(const Moment& moment) {
    const auto& waits = moment.waits;
    const Verdict& connection = moment.passing_seconds > 0 ? moment.passing : moment.connection;
    const bool is_stuck = moment.latency.ops == 0 ? waits.reply_ns >= kStallNs
                                                  : waits.reply_ns >= 2 * std::max(kStallNs, moment.latency.mean_ns());
    const double longest_ns = std::max({waits.reply_ns, waits.try_later_ns, waits.restart_ns});
    if (connection.state == rpc::kUnreachable && (is_stuck || longest_ns >= kStallNs || moment.failed > 0)) {
        return stall(moment, connection, longest_ns);
    }
    if (waits.restart_ns > 0) {
        return stall(moment, verdict_of(rpc::kServerRestarting, fmt::format("it answers {}", waits.error)), longest_ns);
    }
    // One file that the server holds back must not hide what slows all the others.
    const bool are_others_slow =
        moment.latency.ops > 1 && moment.latency.is_slower(kSlowRatio) && moment.latency.slowest_ns < kStallNs;
    if (waits.try_later_ns >= kStallNs && !are_others_slow) {
        return stall(moment, verdict_of(rpc::kServerSlow, fmt::format("it says to try later, with {}", waits.error)),
                     waits.try_later_ns);
    }
    if (moment.latency.ops == 0 && !is_stuck && waits.limit_ns >= kStallNs) {
        return stall(moment, verdict_of(rpc::kClientQueue, "its cgroup's io.max holds them back"), waits.limit_ns);
    }
    // While the disk answers others, a request that waits may be far back in the queue.
    if (is_stuck && moment.is_of_disk && moment.latency.ops == 0) {
        return stall(moment, verdict_of(rpc::kServerSlow, "its requests get no answer"), waits.reply_ns);
    }
    if (is_stuck && !(moment.is_of_disk && moment.latency.is_slower(kSlowRatio))) {
        return stall(
            moment,
            explains_waiting(connection.state) ? connection : verdict_of(rpc::kUncertain, "a request has no reply"),
            waits.reply_ns);
    }
    return std::nullopt;
}

// A few bad seconds vanish in the mean of a long step. The connection's count of them does not.
std::optional<Trouble> passing_trouble_in(const Moment& moment) {
    constexpr double kSlowestToUsual = 4;
    if (moment.passing_seconds == 0 ||
        !has_risen(moment.latency.slowest_ns, moment.latency.usual_ns(), kSlowestToUsual)) {
        return std::nullopt;
    }
    return Trouble{moment.passing, Trouble::Degree::marked, moment.passing_seconds};
}

}  // namespace

bool explains_waiting(std::string_view state) {
    return state == rpc::kUncertain || !cause_of(state).empty();
}

void Latency::add(const Latency& other) {
    ops += other.ops;
    total_ns += other.total_ns;
    usual_total_ns += other.usual_total_ns;
    split_ops += other.split_ops;
    parts.add(other.parts);
    usual_split_ops += other.usual_split_ops;
    usual_parts.add(other.usual_parts);
    slowest_ns = std::max(slowest_ns, other.slowest_ns);
}

std::optional<Parts> Latency::mean_parts() const {
    return 2 * split_ops > ops ? std::optional(parts.scaled(1 / split_ops)) : std::nullopt;
}

std::optional<Parts> Latency::usual_mean_parts() const {
    return 2 * usual_split_ops > ops ? std::optional(usual_parts.scaled(1 / usual_split_ops)) : std::nullopt;
}

bool Latency::reaches(double backstop_ns) const {
    const auto means = mean_parts();
    return ops > 0 && (means ? means->largest_ns() : mean_ns()) >= backstop_ns;
}

bool Latency::is_markedly_slower(double backstop_ns) const {
    return is_slower(kSlowRatio) && mean_ns() - usual_ns() >= backstop_ns;
}

Verdict blame(const Latency& latency, const Verdict& connection, double backstop_ns) {
    const auto parts = latency.mean_parts();
    if (!parts) {
        return explains_waiting(connection.state)
                   ? connection
                   : verdict_of(rpc::kUncertain, "the requests' time could not be split");
    }
    if (connection.state == rpc::kUnreachable || connection.state == rpc::kServerRestarting) {
        return connection;
    }
    const Part part = part_to_blame(*parts, latency.usual_mean_parts(), backstop_ns);
    // The connection may remember the same round trip without a queue, where a newcomer does not.
    if (connection.state == rpc::kClientQueue && parts->queue_ns == parts->largest_ns() &&
        !latency.is_slower(kUnusualRatio)) {
        return connection;
    }
    if (part == Part::queue) {
        // Its own calls may be quick, and wait behind those of others that are not.
        return is_congested(connection.state) || connection.state == rpc::kServerSlow
                   ? connection
                   : agreeing(rpc::kClientQueue, connection);
    }
    if (connection.state == rpc::kUncertain || (connection.state == rpc::kOk && !connection.reason.empty())) {
        return verdict_of(rpc::kUncertain, connection.reason);
    }
    if (part == Part::network && is_congested(connection.state)) {
        return connection;
    }
    return agreeing(part == Part::network ? rpc::kNetworkDelay : rpc::kServerSlow, connection);
}

std::optional<Trouble> trouble_in(const Moment& moment, const std::optional<Trouble>& before, Thresholds thresholds) {
    using enum Trouble::Degree;
    const Latency& latency = moment.latency;
    if (auto stalled = stall_in(moment)) {
        return stalled;
    }
    if (latency.ops == 0) {
        const bool waits_for_room =
            moment.waits.reply_ns >= thresholds.backstop_ns && is_congested(moment.connection.state);
        return waits_for_room ? std::optional(Trouble{moment.connection, usual, 1}) : std::nullopt;
    }
    const Seconds length = moment.range.length();
    // A request that was stuck brings its whole wait into the step in which it ends.
    if (before && before->degree == stalled && before->state != rpc::kUncertain && latency.slowest_ns >= kStallNs) {
        return Trouble{*before, marked, 1};
    }
    if (latency.is_slower(thresholds.ratio) ||
        (latency.reaches(thresholds.backstop_ns) && latency.is_slower(kUnusualRatio))) {
        const bool is_brief = moment.passing_seconds > 0;
        return Trouble{blame(latency, is_brief ? moment.passing : moment.connection, thresholds.backstop_ns),
                       latency.is_markedly_slower(thresholds.backstop_ns) ? marked : mild,
                       is_brief ? moment.passing_seconds : length};
    }
    if (const Latency& slowed = moment.slowed; slowed.is_slower(2 * thresholds.ratio)) {
        return Trouble{blame(slowed, moment.connection, thresholds.backstop_ns), mild, length, true};
    }
    // Loss hits few requests, and those hard.
    if (moment.connection.state == rpc::kNetworkLoss) {
        return Trouble{moment.connection, marked, length};
    }
    if (auto passing = passing_trouble_in(moment)) {
        return passing;
    }
    // A subject that has never seen better times is as slow as its connection, if the same part is its largest.
    auto verdict = blame(latency, moment.connection, thresholds.backstop_ns);
    if (latency.reaches(thresholds.backstop_ns) || (!moment.has_untroubled_usual && !cause_of(verdict.state).empty() &&
                                                    verdict.state == moment.connection.state)) {
        return Trouble{std::move(verdict), usual, length};
    }
    return std::nullopt;
}

}  // namespace inquest::io
