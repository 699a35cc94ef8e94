#include "io/remote/connection.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "io/model/datasets.h"

namespace inquest {
namespace {

constexpr double kMillisecond = 1e6;
constexpr double kFinestNs = 40'000;
constexpr unsigned kSlowerSeconds = 3;
constexpr double kTcpTimeoutNs = 200 * kMillisecond;
constexpr std::size_t kLossSeconds = 5;
constexpr double kLossyShare = 0.004;
constexpr double kBulkBytes = 16384;
constexpr std::size_t kEnoughSamples = 10;
constexpr double kSaturatedShare = 0.8;
constexpr std::int64_t kStuckNs = kNsPerSecond;
constexpr std::int64_t kHandshakeLifeNs = 30 * kNsPerSecond;
constexpr std::int64_t kHandshakeFreshNs = 5 * kNsPerSecond;
constexpr std::int64_t kKeepSamplingNs = 30 * kNsPerSecond;
constexpr std::string_view kBehindProxy = "a proxy on this host hides the network";
constexpr std::string_view kMayHaveChanged = "the network may have changed within this second";

struct Judgement {
    std::string_view state;
    std::string_view reason;
};

// The averages of one second's answered calls.
struct MeanCall {
    explicit MeanCall(const ConnectionSecond& second)
        : count(second.calls.answered),
          round_trip_ns(static_cast<double>(second.calls.round_trip_ns) / count),
          queue_ns(std::max(0.0, static_cast<double>(second.calls.total_ns) / count - round_trip_ns)),
          sent_bytes(static_cast<double>(second.calls.sent_bytes) / count),
          received_bytes(static_cast<double>(second.calls.received_bytes) / count),
          spacing_ns(second.span_ns / count),
          at_once(std::max(1.0, round_trip_ns / spacing_ns)) {}

    double count;
    double round_trip_ns;
    double queue_ns;
    double sent_bytes;
    double received_bytes;
    double spacing_ns;
    double at_once;
};

template <class Predicate>
double share_of(const std::vector<rpc_socket>& samples, Predicate holds) {
    const auto count = std::count_if(samples.begin(), samples.end(), holds);
    return samples.empty() ? 0 : static_cast<double>(count) / static_cast<double>(samples.size());
}

// What moving the bytes adds to a call, beyond the path's delay.
struct Transfer {
    double likely_ns = 0;
    double most_ns = 0;
    bool fills_link = false;
};

// Replies share one stream, so the share of the time in which one is half here is how busy the way in is.
Transfer inbound(const std::vector<rpc_socket>& samples, const MeanCall& call) {
    const double busy = share_of(samples, [](const rpc_socket& at) { return at.reply_arriving != 0; });
    const double own_ns = busy * call.spacing_ns;
    if (busy >= kSaturatedShare) {
        // A reply that waits behind others cannot be told from one that is late.
        return {call.at_once > 1.5 ? call.round_trip_ns : own_ns, call.round_trip_ns, true};
    }
    const double replies_ahead = std::min(call.at_once - 1, busy / (2 * (1 - busy)));
    return {own_ns * (1 + replies_ahead), own_ns * call.at_once, false};
}

// By Little's law, unacknowledged bytes over their rate is the time from a write to its acknowledgement.
Transfer outbound(const std::vector<rpc_socket>& samples, const MeanCall& call, double path_ns) {
    // The server may delay its acknowledgement of the last two segments, and a full window is its doing.
    const auto waiting = [](const rpc_socket& at) {
        return at.window_full != 0 ? 0 : std::max(0.0, at.unacknowledged_bytes - 2.0 * at.segment_bytes);
    };
    double bytes = 0;
    for (const auto& at : samples) {
        bytes += waiting(at) / static_cast<double>(samples.size());
    }
    const double busy = share_of(samples, [&](const rpc_socket& at) { return waiting(at) > 0; });
    const double time_ns = std::max(busy, bytes / std::max(1.0, call.sent_bytes)) * call.spacing_ns;
    const bool is_bulk = call.sent_bytes >= kBulkBytes;
    if (!is_bulk && time_ns < 1.5 * path_ns + 2 * kMillisecond) {
        return {};  // Within the noise of the samples.
    }
    // A long path acknowledges a request at once; a narrow one, piece by piece.
    const double piecemeal = share_of(samples, [&](const rpc_socket& at) {
        return waiting(at) > 0 &&
               std::abs(std::remainder(at.unacknowledged_bytes, call.sent_bytes)) > 2.0 * at.segment_bytes;
    });
    const double beyond_path_ns = std::max(0.0, time_ns - path_ns);
    return {beyond_path_ns, beyond_path_ns, is_bulk && piecemeal >= kSaturatedShare};
}

struct Signs {
    double slow_ns;
    std::optional<io::Parts> usual;
    bool is_slower;
    bool is_lossy;
    bool fills_link;
    bool window_full;
};

Judgement find_cause(const Split& split, const Signs& signs) {
    const io::Part part = io::part_to_blame(split, signs.usual, signs.slow_ns);
    const bool is_slow = signs.is_slower || split.largest_ns() >= signs.slow_ns;
    if (signs.is_lossy && (!is_slow || signs.fills_link || part == io::Part::network)) {
        return {rpc::kNetworkLoss, "TCP has to send lost segments again"};
    }
    if (!is_slow) {
        return {rpc::kOk, {}};
    }
    if (signs.fills_link) {
        return {rpc::kNetworkSaturated, "data moves back to back, which hides the server's own time"};
    }
    if (part == io::Part::network) {
        return split.network_ns > 2 * split.path_ns
                   ? Judgement{rpc::kNetworkSaturated, "moving the data takes longer than the path's delay"}
                   : Judgement{rpc::kNetworkDelay, "an empty message would take as long"};
    }
    if (part == io::Part::server) {
        return {rpc::kServerSlow, "replies come long after the path could have brought them"};
    }
    return signs.window_full ? Judgement{rpc::kServerSlow, "the server does not read what it is sent"}
                             : Judgement{rpc::kClientQueue, "calls wait in this host before they are sent"};
}

Split split_of(const MeanCall& call, double path_ns, double extra_ns) {
    const double network_ns = std::min(call.round_trip_ns, path_ns + extra_ns);
    return {{call.queue_ns, network_ns, call.round_trip_ns - network_ns}, std::min(path_ns, network_ns)};
}

bool blames_network(std::string_view state) {
    return io::cause_of(state) == "network";
}

// The transport of a new mount often gets both the address and the id of one that has gone.
bool is_another_transport(const rpc_socket& before, const rpc_socket& now) {
    return now.is_tcp != 0 && (now.connects < before.connects ||
                               (now.connects == before.connects && now.source_port != before.source_port));
}

void conclude(Diagnosis& diagnosis, Judgement judgement) {
    diagnosis.state = judgement.state;
    diagnosis.reason = judgement.reason;
}

}  // namespace

Diagnosis Connection::judge(const ConnectionSecond& second) {
    Diagnosis diagnosis;
    follow_socket(second, diagnosis);
    first_seen_ns_ = std::min(first_seen_ns_, second.now_ns);
    if (second.calls.answered > 0) {
        judge_calls(second, diagnosis);
    } else {
        judge_silence(second, diagnosis);
    }
    diagnosis.is_as_usual = diagnosis.is_as_usual || diagnosis.state == rpc::kOk;
    diagnosis.wants_samples = second.socket.is_tcp != 0 && second.now_ns < sample_until_ns_;
    answered_before_ = second.calls.answered;
    state_ = diagnosis.state;
    reason_ = diagnosis.reason;
    return diagnosis;
}

void Connection::follow_socket(const ConnectionSecond& second, Diagnosis& diagnosis) {
    const auto& now = second.socket;
    if (socket_ && is_another_transport(*socket_, now)) {
        *this = Connection(slow_ns_);
    }
    if (socket_ && now.exists != 0 && now.connects > socket_->connects) {
        diagnosis.socket_events.reconnects = now.connects - std::max(1U, socket_->connects);
        floor_ns_.reset();
        socket_ = rpc_socket{.connects = now.connects, .is_tcp = 1};
    }
    TcpSecond grown{.calls = static_cast<double>(second.calls.answered)};
    if (now.is_tcp != 0) {
        // TCP forgets its least round trip after five minutes, and may then learn a slow server's time instead.
        if (now.least_rtt_us != UINT32_MAX) {
            // Any round trip but the handshake's may include a server's time, since its ACK rides on the reply.
            const double least_ns = now.least_rtt_us * 1e3;
            const bool has_fallen = floor_ns_ && least_ns < proven_floor_ns_ - tolerance_ns(least_ns);
            if (has_fallen || !floor_ns_) {
                proven_floor_ns_ = has_fallen || now.is_young == 0 ? 0 : least_ns;
            }
            floor_ns_ = std::min(floor_ns_.value_or(INFINITY), least_ns);
        }
        if (socket_ && socket_->is_tcp != 0) {
            const auto growth = [&](__u32 rpc_socket::* counter) {
                return std::max(0, static_cast<std::int32_t>(now.*counter - (*socket_).*counter));
            };
            diagnosis.socket_events.tcp_retransmits = growth(&rpc_socket::retransmitted);
            grown.segments_out = growth(&rpc_socket::segments_out);
            grown.segments_in = growth(&rpc_socket::segments_in);
            grown.resent_needlessly = growth(&rpc_socket::retransmitted_needlessly);
            grown.lost = diagnosis.socket_events.tcp_retransmits - grown.resent_needlessly;
            grown.out_of_order = growth(&rpc_socket::out_of_order);
        }
    }
    if (now.exists != 0) {
        socket_ = now;
    }
    diagnosis.socket_events.window_stalled =
        now.window_full != 0 || share_of(second.samples, [](const rpc_socket& at) { return at.window_full != 0; }) > 0;
    recent_.push_back(grown);
    if (recent_.size() > kLossSeconds) {
        recent_.pop_front();
    }
}

// The client counts what it lost itself. Of the server's losses it sees only segments that overtake the missing one.
Connection::Loss Connection::recent_loss() const {
    TcpSecond sum;
    double seconds_with_holes = 0;
    double seconds_with_loss = 0;
    for (const auto& one : recent_) {
        sum.segments_out += one.segments_out;
        sum.segments_in += one.segments_in;
        sum.lost += one.lost;
        sum.resent_needlessly += one.resent_needlessly;
        sum.out_of_order += one.out_of_order;
        sum.calls += one.calls;
        seconds_with_holes += one.out_of_order > 0 ? 1 : 0;
        seconds_with_loss += one.out_of_order > 0 || one.lost > 0 ? 1 : 0;
    }
    const double share_out = sum.lost / std::max(1.0, sum.segments_out);
    const double share_in = sum.out_of_order / std::max(1.0, sum.segments_in);
    const double calls = std::max(1.0, sum.calls);
    const double holes = std::max(seconds_with_holes, std::min(sum.out_of_order, sum.segments_in * 0.02));
    return {.is_lossy = seconds_with_loss >= 2 && std::max(share_out, share_in) >= kLossyShare,
            .share_out = share_out,
            .losses_a_call = (std::max(0.0, sum.lost) + holes) / calls,
            .doubts_a_call = sum.resent_needlessly / calls};
}

// Each doubt beyond it costs a probe, so it grows with the noise of the calls.
double Connection::tolerance_ns(double round_trip_ns) const {
    return std::max({kFinestNs, 0.06 * round_trip_ns, std::min(4 * jitter_ns_, 1.5 * kMillisecond)});
}

Connection::Estimate Connection::path(const ConnectionSecond& second, Diagnosis& diagnosis) {
    // No call is quicker than the path. Nor is TCP's average, once enough samples have moved it.
    const auto own_quickest = static_cast<double>(second.calls.least_round_trip_ns);
    const double quickest = std::min(own_quickest, second.quickest_call_ns.value_or(own_quickest));
    const double tolerance = tolerance_ns(MeanCall(second).round_trip_ns);
    const double precision = std::min(kMillisecond, tolerance_ns(0));
    jitter_ns_ += (std::min(std::abs(quickest - quickest_ns_.value_or(quickest)), tolerance) - jitter_ns_) / 16;
    double most = quickest;
    if (second.socket.is_tcp != 0 && std::min(second.calls.answered, answered_before_) >= 8) {
        most = std::min(most, second.socket.smoothed_rtt_us * 1e3 * 1.1 + precision);
    }
    const auto floor = floor_ns_ ? floor_ns_ : second.least_path_ns;
    Estimate estimate{std::min(floor_ns_ ? proven_floor_ns_ : floor.value_or(0), most),
                      std::min(floor.value_or(most), most), most};

    const auto& handshake = second.handshake;
    const bool has_handshake = handshake && handshake->outcome == Handshake::Outcome::answered &&
                               handshake->started_ns >= first_seen_ns_ &&
                               second.now_ns - handshake->started_ns < kHandshakeLifeNs;
    if (has_handshake && handshake->started_ns != handshake_started_ns_) {
        handshake_started_ns_ = handshake->started_ns;
        if (floor_ns_ && handshake->round_trip_ns <= *floor_ns_ + precision) {
            floor_ns_ = proven_floor_ns_ = std::min(*floor_ns_, handshake->round_trip_ns);
        }
        const bool is_fresh = second.now_ns - handshake->started_ns < kHandshakeFreshNs;
        quickest_at_handshake_ns_ = is_fresh ? std::optional(quickest_ns_.value_or(quickest)) : std::nullopt;
    }
    if (has_handshake && quickest_at_handshake_ns_ && estimate.most - estimate.least > precision) {
        // Since the handshake, the path may have moved by as much as the quickest call has.
        const double moved = quickest - *quickest_at_handshake_ns_;
        const double measured = std::min(handshake->round_trip_ns, quickest);
        const double least =
            std::max(std::min(estimate.least, measured), handshake->round_trip_ns + std::min(0.0, moved));
        estimate = {std::min(least, measured), measured, std::max(measured, std::min(most, measured + moved))};
        diagnosis.used_probe = true;
    }
    const bool is_ageing =
        diagnosis.used_probe && second.now_ns - handshake_started_ns_ > kHandshakeLifeNs - kHandshakeFreshNs;
    // Calls that quicken to the old floor suggest a server that recovered, but a shorter path may do the same.
    const auto before = diagnosis.used_probe ? quickest_at_handshake_ns_ : quickest_ns_;
    if (before.value_or(0) - quickest > tolerance && estimate.likely > tolerance) {
        quickened_at_ns_ = second.now_ns;
    }
    const bool is_unconfirmed = quickened_at_ns_ > handshake_started_ns_;
    diagnosis.wants_probe = estimate.most - estimate.least > tolerance || is_ageing || is_unconfirmed;
    quickest_ns_ = quickest;
    return estimate;
}

// The quickest call bounds the path only for its own moment, and samples of a link that has emptied understate what
// it cost before. Either looks like a slow server for one second, so that verdict waits for the next.
bool Connection::may_span_a_change(double round_trip_ns, const Split& split) const {
    if (state_ == rpc::kServerSlow || reason_ == kMayHaveChanged) {
        return false;
    }
    return blames_network(state_) || round_trip_ns - quickest_ns_.value_or(0) > split.server_ns / 2;
}

// Behind a proxy, a long path looks like a slow server, and a loss like a slow disk. So there is no split.
void Connection::judge_through_proxy(const ConnectionSecond& second, bool is_slower, Diagnosis& diagnosis) {
    const MeanCall call(second);
    const double usual_ns = usual_proxied_ns_.value_or(call.round_trip_ns);
    if (!io::has_risen(call.round_trip_ns, usual_ns, io::kSlowRatio)) {
        usual_proxied_ns_ = usual_ns + (call.round_trip_ns - usual_ns) / 16;
    }
    diagnosis.is_as_usual = slower_seconds_ == 0;
    if (!is_slower && std::max(call.queue_ns, call.round_trip_ns) < slow_ns_) {
        conclude(diagnosis, {rpc::kOk, {}});
    } else if (call.queue_ns > call.round_trip_ns &&
               call.round_trip_ns < std::min(slow_ns_, io::kUnusualRatio * usual_ns)) {
        conclude(diagnosis, {rpc::kClientQueue, "calls wait in this host before they are sent"});
    } else {
        conclude(diagnosis, {rpc::kUncertain, kBehindProxy});
    }
}

void Connection::judge_calls(const ConnectionSecond& second, Diagnosis& diagnosis) {
    const MeanCall call(second);
    const double total_ns = call.queue_ns + call.round_trip_ns;
    const double usual_ns = second.is_proxied ? usual_proxied_ns_.value_or(total_ns)
                            : second.usual    ? second.usual->total_ns()
                                              : total_ns;
    slower_seconds_ = io::has_risen(total_ns, usual_ns, io::kSlowRatio) ? slower_seconds_ + 1 : 0;
    const bool is_slower = slower_seconds_ >= kSlowerSeconds;
    if (second.is_proxied) {
        judge_through_proxy(second, is_slower, diagnosis);
        return;
    }
    const Estimate delay = path(second, diagnosis);
    const Loss loss = recent_loss();

    const double bytes_a_call = call.sent_bytes + call.received_bytes;
    const bool may_be_transfer =
        bytes_a_call * call.at_once >= kBulkBytes && call.round_trip_ns - floor_ns_.value_or(0) > 2 * kMillisecond;
    if (may_be_transfer) {
        sample_until_ns_ = second.now_ns + kKeepSamplingNs;
    }
    const bool is_sampled = second.samples.size() >= kEnoughSamples;
    if (may_be_transfer && !is_sampled) {
        const bool is_slow = is_slower || std::max(call.round_trip_ns, call.queue_ns) >= slow_ns_;
        conclude(diagnosis, is_slow ? Judgement{rpc::kUncertain, "the time that moving the data takes is not measured"}
                                    : Judgement{rpc::kOk, {}});
        if (bytes_a_call < kBulkBytes || transfer_ns_a_byte_) {
            diagnosis.split = split_of(call, delay.likely, bytes_a_call * transfer_ns_a_byte_.value_or(0));
        }
        return;
    }
    const Transfer in = is_sampled ? inbound(second.samples, call) : Transfer{};
    const Transfer out = is_sampled ? outbound(second.samples, call, delay.likely) : Transfer{};
    if (may_be_transfer) {
        transfer_ns_a_byte_ = (in.likely_ns + out.likely_ns) / bytes_a_call;
    }

    // A loss holds up every call behind it, for a time-out at worst. It cannot have touched the quickest call.
    const double spread_ns = std::max(0.0, call.round_trip_ns - static_cast<double>(second.calls.least_round_trip_ns));
    const auto cost_of = [&](double losses_a_call) {
        return std::min(spread_ns, 2 * losses_a_call * (kTcpTimeoutNs + delay.likely) * call.at_once);
    };
    const double most_loss_ns = cost_of(loss.losses_a_call + loss.doubts_a_call);
    const double extra_ns = std::max(in.likely_ns + out.likely_ns, loss.is_lossy ? most_loss_ns : 0);
    const double most_extra_ns = std::max(in.most_ns + out.most_ns, most_loss_ns);

    // A full link drops a little by itself; that is loss only where repairs take much of the time.
    const bool fills_link = in.fills_link || out.fills_link;
    const bool is_repairing = loss.share_out >= 0.01 ||
                              share_of(second.samples, [](const rpc_socket& at) { return at.has_hole != 0; }) >= 0.4;
    const Signs signs{slow_ns_,
                      second.usual,
                      slower_seconds_ > 0,
                      loss.is_lossy && (!fills_link || is_repairing),
                      fills_link,
                      share_of(second.samples, [](const rpc_socket& at) { return at.window_full != 0; }) >= 0.5};

    diagnosis.split = split_of(call, delay.likely, extra_ns);
    const Judgement likely = find_cause(*diagnosis.split, signs);
    const Judgement at_least = find_cause(split_of(call, delay.least, extra_ns), signs);
    const Judgement at_most = find_cause(split_of(call, delay.most, most_extra_ns), signs);
    // Doubt between "ok" and a part just over the threshold is no doubt about who is to blame.
    const auto contradicts = [&](const Judgement& other) {
        return other.state != likely.state && other.state != rpc::kOk && likely.state != rpc::kOk &&
               !(blames_network(other.state) && blames_network(likely.state));
    };

    const bool is_unremarkable = likely.state == rpc::kOk || (second.usual && !io::is_congested(likely.state) &&
                                                              !io::has_risen(total_ns, usual_ns, io::kUnusualRatio));
    const bool has_just_lost =
        std::any_of(recent_.end() - std::min<std::ptrdiff_t>(2, std::ssize(recent_)), recent_.end(),
                    [](const TcpSecond& one) { return one.lost > 0 || one.out_of_order > 0; });
    diagnosis.most_loss_ns = loss.is_lossy ? INFINITY : has_just_lost ? kTcpTimeoutNs + delay.likely : 0;

    const bool was_cut_off =
        state_ == rpc::kUnreachable || diagnosis.socket_events.reconnects > 0 || second.calls.retransmits > 0;
    if (was_cut_off && call.queue_ns + call.round_trip_ns >= kStuckNs) {
        conclude(diagnosis, {rpc::kUnreachable, "calls waited until the server could be reached again"});
    } else if (second.calls.oldest_sent_ns >= 2 * kStuckNs && is_unremarkable && second.socket.is_tcp != 0) {
        conclude(diagnosis, {rpc::kServerSlow, "the server answers some calls and holds others"});
    } else if (!contradicts(at_least) && !contradicts(at_most)) {
        const bool is_early =
            likely.state == rpc::kServerSlow && may_span_a_change(call.round_trip_ns, *diagnosis.split);
        conclude(diagnosis, is_early ? Judgement{rpc::kUncertain, kMayHaveChanged} : likely);
        diagnosis.is_as_usual = is_unremarkable;
    } else if (most_extra_ns - extra_ns > delay.most - delay.least) {
        conclude(diagnosis, {rpc::kUncertain, "lost or queued data may explain as much as the server"});
    } else {
        conclude(diagnosis, {rpc::kUncertain, "the path has not been measured since calls slowed"});
    }
    // A second or two that are only slower than usual are noise. What could not be told apart in them stays on record.
    const bool is_noise = slower_seconds_ > 0 && !is_slower && total_ns < slow_ns_ && !signs.is_lossy &&
                          second.calls.oldest_ns < kStuckNs;
    if (is_noise) {
        conclude(diagnosis, {rpc::kOk, diagnosis.state == rpc::kUncertain ? diagnosis.reason : ""});
    }
}

void Connection::judge_silence(const ConnectionSecond& second, Diagnosis& diagnosis) const {
    const auto& calls = second.calls;
    const auto& socket = second.socket;
    if (calls.unanswered > 0 && (socket.connected == 0 || calls.timeouts > 0)) {
        conclude(diagnosis, {rpc::kUnreachable, "calls fail without a reply"});
    } else if (calls.oldest_ns < kStuckNs) {
        const bool goes_on = calls.in_flight > 0 && !state_.empty();
        diagnosis.is_as_usual = true;
        conclude(diagnosis, goes_on ? Judgement{state_, reason_} : Judgement{rpc::kOk, {}});
    } else if (socket.connected == 0) {
        conclude(diagnosis, {rpc::kUnreachable, "calls wait for a connection that cannot be made"});
    } else if (socket.unread_ms * kMillisecond >= kStuckNs / 2.0) {
        conclude(diagnosis, {rpc::kClientQueue, "replies have arrived, and the process does not read them"});
    } else if (second.is_proxied) {
        conclude(diagnosis, {rpc::kUncertain, kBehindProxy});
    } else if (socket.timeouts_in_a_row >= 3 && socket.window_full == 0) {
        conclude(diagnosis, {rpc::kUnreachable, "nothing that TCP sends is acknowledged"});
    } else if (recent_loss().is_lossy || socket.timeouts_in_a_row > 0) {
        conclude(diagnosis, {rpc::kNetworkLoss, "TCP has to send lost segments again"});
    } else if (socket.reply_arriving != 0 && recent_.back().segments_in > 0) {
        conclude(diagnosis, {rpc::kNetworkSaturated, "one reply has been arriving for over a second"});
    } else if (socket.window_full != 0) {
        conclude(diagnosis, {rpc::kServerSlow, "the server does not read what it is sent"});
    } else if (socket.unacknowledged_bytes > 2 * socket.segment_bytes) {
        conclude(diagnosis, {rpc::kUncertain, "no reply, and the calls are still on their way"});
    } else if (calls.oldest_sent_ns == 0) {
        conclude(diagnosis, {rpc::kUncertain, "calls wait in this host, as for a server that is recovering"});
    } else {
        const auto& handshake = second.handshake;
        const auto age_ns = handshake ? second.now_ns - handshake->started_ns : INT64_MAX;
        diagnosis.wants_probe =
            age_ns >= kHandshakeFreshNs || age_ns >= static_cast<std::int64_t>(calls.oldest_sent_ns);
        diagnosis.used_probe = age_ns < std::min<std::int64_t>(2 * kHandshakeFreshNs, calls.oldest_sent_ns);
        if (!diagnosis.used_probe || !handshake) {
            conclude(diagnosis, {rpc::kUncertain, "no reply, and no sign of whether the path is still up"});
        } else if (handshake->outcome == Handshake::Outcome::answered) {
            conclude(diagnosis, {rpc::kServerSlow, "the server accepts connections but does not answer calls"});
        } else {
            conclude(diagnosis, {rpc::kUnreachable, "the server accepts no connection"});
        }
    }
}

}  // namespace inquest
