// The shapes that every storage protocol gives its history.
#pragma once

#include <array>
#include <string_view>

// Requests that went to a server, counted in the second that they ended in. The histogram is of their latency.
//
// `file` is the whole path as its user saw it, or begins with kInExport. It is unknown where a call concerns no file.
// `error` is what the requests ended with or, in flight, what holds them. `size` is the most bytes that a read or a
// write had. Of the `errors`, those that `failed` are no misses of normal work. The parts add up to the latency
// of `split_ops` of the `ops`. `in_flight` is sampled once a second, so its sum over the watched seconds is a mean;
// `oldest_ns` is the age of the oldest such request. `file_bytes` is the size of the file that was read, or 0.
//
// For a block device, `file` is the device that its user opened, and `server` is the disk or the remote target below
// it. A local disk's own time is `device_ns`, in place of `network_ns` and `server_ns`.
namespace inquest::io {

constexpr std::string_view kInExport = "(export)";

enum Key { user, uid, program, job, cgroup, server, mount, file, op, error, folder, size };
enum Value {
    ops,
    bytes,
    errors,
    retransmits,
    total_ns,
    split_ops,
    queue_ns,
    network_ns,
    server_ns,
    in_flight,
    oldest_ns,
    failed,
    device_ns,
    file_bytes,
    value_count
};

}  // namespace inquest::io

// The slowest single requests. The keys are those of all requests but `size`, and `ended` (Unix microseconds).
// A row that has dropped `ended` stands for several.
namespace inquest::slow_requests {

enum Value { requests, total_ns, round_trip_ns, bytes, value_count };

}  // namespace inquest::slow_requests

// Calls to a server or a remote disk, for each connection and second in which it was in use.
//
// `method` is "probe" if the split rests on one, else "passive". `reason` explains `state`.
// The three parts add up to the latency of `split_calls` of the `calls`; `path_ns` is the share of `network_ns` that
// an empty message would take too. `in_flight` and `slot_stalls` (calls not yet sent) are sampled once a second.
namespace inquest::rpc {

constexpr std::string_view kOk = "ok";
constexpr std::string_view kUncertain = "uncertain";
constexpr std::string_view kClientQueue = "client-queue";
constexpr std::string_view kNetworkDelay = "network-delay";
constexpr std::string_view kNetworkLoss = "network-loss";
constexpr std::string_view kNetworkSaturated = "network-saturated";
constexpr std::string_view kServerSlow = "server-slow";
constexpr std::string_view kUnreachable = "unreachable";
constexpr std::string_view kLockWait = "lock-wait";
constexpr std::string_view kErrors = "errors";
constexpr std::string_view kServerRestarting = "server-restarting";
constexpr std::string_view kDeviceSlow = "device-slow";  // Of a local disk, which has no connection.

// From the mildest to the gravest.
constexpr std::array kStates{kOk,           kLockWait,    kUncertain,        kClientQueue,
                             kNetworkDelay, kNetworkLoss, kNetworkSaturated, kServerSlow,
                             kDeviceSlow,   kErrors,      kUnreachable,      kServerRestarting};

enum Key { server, program, connection, state, reason, method, key_count };
enum Value {
    calls,
    seconds,
    split_calls,
    queue_ns,
    network_ns,
    server_ns,
    path_ns,
    sent_bytes,
    received_bytes,
    rpc_retransmits,
    tcp_retransmits,
    timeouts,
    reconnects,
    slot_stalls,
    window_stalls,
    in_flight,
    oldest_ns,
    value_count
};

}  // namespace inquest::rpc
