#include "io/remote/tcp_connections.h"

#include <algorithm>
#include <atomic>

namespace inquest {
namespace {

constexpr std::int64_t kForgetPathNs = 10 * kMinute * kNsPerSecond;

void add_socket(rpc_socket& sum, const rpc_socket& more) {
    for (const auto counter :
         {&rpc_socket::segments_out, &rpc_socket::segments_in, &rpc_socket::retransmitted,
          &rpc_socket::retransmitted_needlessly, &rpc_socket::out_of_order, &rpc_socket::unacknowledged_bytes}) {
        sum.*counter += more.*counter;
    }
    for (const auto level : {&rpc_socket::smoothed_rtt_us, &rpc_socket::segment_bytes, &rpc_socket::timeouts_in_a_row,
                             &rpc_socket::window_full, &rpc_socket::has_hole}) {
        sum.*level = std::max(sum.*level, more.*level);
    }
    sum.least_rtt_us = std::min(sum.least_rtt_us, more.least_rtt_us);
    sum.is_tcp = sum.connected = 1;
}

void add_calls(rpc_row& row, const Requests& requests) {
    const auto& counted = requests.counted;
    if (requests.answered() > 0) {
        row.least_round_trip_ns =
            std::min<__u64>(row.answered > 0 ? row.least_round_trip_ns : UINT64_MAX, requests.least_round_trip_ns);
    }
    row.answered += requests.answered();
    row.unanswered += counted.unanswered;
    row.total_ns += counted.total_ns - counted.unanswered_ns;
    row.round_trip_ns += counted.round_trip_ns;
    row.sent_bytes += counted.wire_sent_bytes;
    row.received_bytes += counted.wire_received_bytes;
    row.in_flight += counted.in_flight;
    row.unsent += requests.unsent;
    row.oldest_ns = std::max<__u64>(row.oldest_ns, counted.oldest_ns);
    row.oldest_sent_ns = std::max<__u64>(row.oldest_sent_ns, requests.oldest_sent_ns);
}

}  // namespace

TcpConnections::TcpConnections(std::string protocol, std::uint32_t program, const StorageConfig& config)
    : protocol_(std::move(protocol)),
      program_(program),
      connections_([this](const rpc_row& row, ReadingThread thread) { return read(row, thread); },
                   [this](const rpc_row& row) { return followed_.at(row.transport).path.server; }, config) {}

void TcpConnections::follow(const Paths& paths) {
    const auto now_ns = monotonic_ns();
    const std::lock_guard lock(mutex_);
    for (const auto& [number, path] : paths) {
        Followed& followed = followed_[number];
        followed.connects += path.first.source_port != followed.path.first.source_port ? 1 : 0;
        followed.path = path;
        followed.seen_ns = now_ns;
    }
    std::erase_if(followed_, [&](const auto& entry) { return now_ns - entry.second.seen_ns > kForgetPathNs; });
}

rpc_socket TcpConnections::read(const rpc_row& row, ReadingThread thread) {
    constexpr std::uint64_t kTwoTicksUs = 2'000'000;
    const std::lock_guard lock(mutex_);
    const auto found = followed_.find(row.transport);
    if (found == followed_.end()) {
        return {};
    }
    Followed& followed = found->second;
    const Path& path = followed.path;
    rpc_socket sum{
        .exists = 1, .connects = followed.connects, .source_port = path.first.source_port, .least_rtt_us = UINT32_MAX};
    for (const auto& endpoint : path.sockets) {
        const auto reading = sockets_.read(endpoint, thread);
        if (reading.state.is_tcp == 0) {
            continue;
        }
        add_socket(sum, reading.state);
        const auto replies_end = path.replies_end != nullptr ? std::atomic_ref(*path.replies_end).load() : 0;
        // Where the ends of replies are unknown, one is arriving if a full segment came less than two mean gaps ago.
        const bool is_arriving =
            path.replies_end != nullptr
                ? reading.is_drained != 0 && replies_end != 0 && reading.received_up_to != replies_end
                : reading.last_segment_is_full != 0 && followed.segments_a_tick > 0 &&
                      std::uint64_t{reading.silent_us} * followed.segments_a_tick < kTwoTicksUs;
        sum.reply_arriving |= is_arriving ? 1 : 0;
        sum.unread_ms = std::max(sum.unread_ms, reading.unread_ms);
    }
    if (thread == ReadingThread::ticking) {
        // The last segment of a reply may look full too, which only long replies can bear.
        constexpr std::uint32_t kSegmentsOfLongReply = 12;
        const auto segments = sum.segments_in - std::min(sum.segments_in, followed.segments_in);
        followed.segments_a_tick = segments >= kSegmentsOfLongReply * row.answered ? segments : 0;
        followed.segments_in = sum.segments_in;
    }
    return sum;
}

ServerSplits TcpConnections::judge(const Paths& paths, std::span<const Requests> requests, const ServerHabits& habits,
                                   Frame& frame) {
    follow(paths);
    std::vector<rpc_row> rows;
    for (const auto& [number, path] : paths) {
        rpc_row row{.transport = number,
                    .network_namespace = path.first.network_namespace,
                    .program = program_,
                    .source_port = path.first.source_port,
                    .server = path.first.server,
                    .protocol = "tcp"};
        protocol_.copy(row.program_name, sizeof row.program_name);
        for (const auto& each : requests) {
            if (each.connection == number) {
                add_calls(row, each);
            }
        }
        rows.push_back(row);
    }
    auto splits = connections_.judge(rows, habits.assess(requests), frame);
    // A request that was sent before an outage has all of that in its round trip.
    std::erase_if(splits, [](const auto& entry) { return entry.second.was_cut_off; });
    return splits;
}

}  // namespace inquest
