#include "io/remote/connections.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "core/own_host.h"
#include "io/model/datasets.h"

namespace inquest {
namespace {

// An idle connection closes after five minutes.
constexpr std::int64_t kForgetConnectionNs = 6 * kMinute * kNsPerSecond;

void lower(std::optional<double>& least, std::optional<double> candidate) {
    if (candidate && (!least || *candidate < *least)) {
        least = candidate;
    }
}

bool carries_requests(const rpc_row& row) {
    return row.program == RPC_PROGRAM_NFS || row.program == RPC_PROGRAM_OF_DISKS;
}

bool is_proxied(const rpc_row& row) {
    return row.program == RPC_PROGRAM_NFS && is_local_proxy(row.server);
}

// A connection keeps its name while it is down.
std::string connection_name(const rpc_row& row) {
    const auto protocol = printable(field_text(row.protocol));
    if (row.transport == 0) {
        return std::string(kOverflow);
    }
    return row.source_port != 0 ? fmt::format("{}/{}", protocol, row.source_port)
                                : fmt::format("{}#{}", protocol, row.transport_id);
}

void add_connection_row(Rows& rows, const std::string& server, const rpc_row& row, const Diagnosis& diagnosis) {
    const auto program = row.transport == 0 ? std::string(kOverflow) : printable(field_text(row.program_name));
    const auto values = rows.values(rows.row({server, program, connection_name(row), diagnosis.state, diagnosis.reason,
                                              diagnosis.used_probe ? "probe" : "passive"}));
    values[rpc::calls] += row.answered + row.unanswered;
    values[rpc::seconds] += 1;
    if (const auto& split = diagnosis.split) {
        values[rpc::split_calls] += row.answered;
        values[rpc::queue_ns] += std::llround(split->queue_ns * row.answered);
        values[rpc::network_ns] += std::llround(split->network_ns * row.answered);
        values[rpc::server_ns] += std::llround(split->server_ns * row.answered);
        values[rpc::path_ns] += std::llround(split->path_ns * row.answered);
    }
    values[rpc::sent_bytes] += row.sent_bytes;
    values[rpc::received_bytes] += row.received_bytes;
    values[rpc::rpc_retransmits] += row.retransmits;
    values[rpc::tcp_retransmits] += diagnosis.socket_events.tcp_retransmits;
    values[rpc::timeouts] += row.timeouts;
    values[rpc::reconnects] += diagnosis.socket_events.reconnects;
    values[rpc::slot_stalls] += row.unsent;
    values[rpc::window_stalls] += diagnosis.socket_events.window_stalled ? 1 : 0;
    values[rpc::in_flight] += row.in_flight;
    values[rpc::oldest_ns] = std::max<std::uint64_t>(values[rpc::oldest_ns], row.oldest_ns);
}

void add_to_server(ServerSplit& server, const rpc_row& row, const Diagnosis& diagnosis) {
    server.was_cut_off = server.was_cut_off || diagnosis.state == rpc::kUnreachable;
    server.most_loss_ns = std::max(server.most_loss_ns, diagnosis.most_loss_ns);
    if (const auto& split = diagnosis.split) {
        server.calls += row.answered;
        server.bytes += static_cast<double>(row.sent_bytes + row.received_bytes);
        server.path_ns += split->path_ns * row.answered;
        server.network_ns += split->network_ns * row.answered;
        server.server_ns += split->server_ns * row.answered;
    }
}

// Errors and waits between tries are no doing of a connection, so they show where it has no news of its own.
void add_trouble_of_requests(Diagnosis& diagnosis, const ServerRequests& requests) {
    const bool is_recovering = requests.state == rpc::kServerRestarting && diagnosis.state != rpc::kUnreachable;
    if (!requests.state.empty() && (diagnosis.is_as_usual || is_recovering)) {
        diagnosis.state = requests.state;
        diagnosis.reason = requests.reason;
    }
}

}  // namespace

double ServerSplit::network_part_ns(double round_trip_ns, double bytes_a_call) const {
    // Every call pays the path in full. What lies beyond divides as it does for the whole server.
    const double path = std::min(round_trip_ns, path_ns / calls);
    const double transfer_ns = network_ns - path_ns;
    const double share = transfer_ns > 0 ? transfer_ns / (transfer_ns + server_ns) : 0;
    // All calls stand in the same queue of packets. Only its size or a loss keeps one on the network for longer.
    const double most_ns = most_loss_ns + transfer_ns / calls * std::max(1.0, bytes_a_call * calls / bytes);
    return path + std::min((round_trip_ns - path) * share, most_ns);
}

Connections::Connections(SocketReader read, Namer name, const StorageConfig& config)
    : read_(read),
      name_(std::move(name)),
      config_(config),
      last_tick_ns_(monotonic_ns()),
      handshakes_(config.probe_every_ns),
      sampler_(std::move(read)) {}

Connections::ServerKey Connections::key_of(const rpc_row& row) {
    auto address = address_text(row.server);
    const std::uint16_t port = is_on_own_host(address) ? port_of(row.server) : 0;
    return {row.network_namespace, std::move(address), port};
}

void Connections::reconfigure(const StorageConfig& config) {
    config_ = config;
    handshakes_.set_least_gap_ns(config.probe_every_ns);
    for (auto& [key, followed] : followed_) {
        followed.connection.set_slow_ns(static_cast<double>(config.slow_part_ns));
    }
}

std::map<Connections::ServerKey, Connections::Server> Connections::survey_servers(std::span<const rpc_row> rows) const {
    std::map<ServerKey, Server> servers;
    for (const auto& [key, followed] : followed_) {
        lower(servers[std::get<ServerKey>(key)].least_path_ns, followed.connection.floor_ns());
    }
    for (const auto& row : rows) {
        auto& server = servers[key_of(row)];
        if (row.answered > 0) {
            lower(server.quickest_call_ns, static_cast<double>(row.least_round_trip_ns));
        }
        if (carries_requests(row)) {
            server.nfs_transports.insert(row.transport);
        }
        // In another namespace, the same address may be another machine.
        const auto address = address_of(row.server);
        if (address && carries_requests(row) && row.network_namespace == own_namespace_ && !is_proxied(row) &&
            field_text(row.protocol).starts_with("tcp")) {
            server.mounted_at = {*address, port_of(row.server)};
        }
    }
    return servers;
}

ServerSplits Connections::judge(std::span<const rpc_row> rows, const std::map<std::string, ServerRequests>& requests,
                                Frame& frame) {
    const auto now_ns = monotonic_ns();
    const auto span_ns = static_cast<double>(now_ns - std::exchange(last_tick_ns_, now_ns));
    handshakes_.collect(now_ns);
    auto samples = sampler_.take();
    auto servers = survey_servers(rows);

    ServerSplits splits;
    for (auto row : rows) {
        const auto server_key = key_of(row);
        const auto name = name_(row);
        const auto found = carries_requests(row) ? requests.find(name) : requests.end();
        const auto own = found == requests.end() ? ServerRequests{} : found->second;
        const Server& server = servers[server_key];
        auto& followed = followed_
                             .try_emplace({row.transport, row.program, server_key},
                                          Followed{Connection(static_cast<double>(config_.slow_part_ns))})
                             .first->second;
        const auto socket = row.transport != 0 ? read_(row, ReadingThread::ticking) : rpc_socket{};
        const bool is_same_transport = row.transport_id == followed.last_row.transport_id;
        if (row.source_port == 0) {
            row.source_port = socket.source_port != 0 ? socket.source_port
                              : is_same_transport     ? followed.last_row.source_port
                                                      : 0;
        }
        auto diagnosis = followed.connection.judge(
            {.now_ns = now_ns,
             .span_ns = span_ns,
             .calls = row,
             .socket = socket,
             .samples = samples[row.transport],
             .quickest_call_ns = server.quickest_call_ns,
             .least_path_ns = server.least_path_ns,
             .handshake = server.mounted_at ? handshakes_.latest(server.mounted_at->first) : std::nullopt,
             .usual = own.usual,
             .is_proxied = is_proxied(row)});
        add_trouble_of_requests(diagnosis, own);
        if (row.transport == 0) {
            diagnosis = {.state = rpc::kUncertain, .reason = "there are too many connections to follow"};
        }
        followed.last_row = row;
        followed.seen_ns = now_ns;
        followed.wants_samples = diagnosis.wants_samples;
        if (diagnosis.wants_probe && config_.probe && server.mounted_at) {
            handshakes_.start(server.mounted_at->first, server.mounted_at->second, now_ns);
        }
        // What befalls a socket is counted once, though a side protocol such as nfsacl shares it.
        if (!carries_requests(row) && server.nfs_transports.contains(row.transport)) {
            diagnosis.socket_events = {};
        }
        if (row.answered + row.unanswered + row.in_flight > 0 || diagnosis.socket_events != SocketEvents{} ||
            !own.state.empty()) {
            add_connection_row(frame.rows(io::connections()), name, row, diagnosis);
        }
        if (carries_requests(row)) {
            add_to_server(splits[name], row, diagnosis);
        }
    }
    forget_and_sample(now_ns);
    return splits;
}

void Connections::forget_and_sample(std::int64_t now_ns) {
    std::erase_if(followed_, [&](const auto& entry) { return now_ns - entry.second.seen_ns > kForgetConnectionNs; });
    constexpr std::int64_t kIdleNs = 5 * kNsPerSecond;
    std::vector<rpc_row> chosen;
    for (const auto& [key, followed] : followed_) {
        if (followed.wants_samples && now_ns - followed.seen_ns < kIdleNs) {
            chosen.push_back(followed.last_row);
        }
    }
    // If there are too many, those that cost their users the most time come first.
    std::sort(chosen.begin(), chosen.end(), [](const auto& a, const auto& b) { return a.total_ns > b.total_ns; });
    sampler_.choose(std::move(chosen));
}

}  // namespace inquest
