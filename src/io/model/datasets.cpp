#include "io/model/datasets.h"

namespace inquest {
namespace {

Dataset with_protocol(Dataset shape, std::string name) {
    shape.name = std::move(name);
    shape.keys.emplace_back(io::kProtocolField);
    shape.keys.emplace_back(io::kConnectionField);
    shape.drop_order.front().emplace_back(io::kConnectionField);
    return shape;
}

}  // namespace

const Dataset& io::nfs_requests() {
    static const Dataset shape{
        .name = "nfs",
        .keys = {"user", "uid", "program", "job", "cgroup", "server", "mount", "file", "op", "error", "folder", "size"},
        .measures = {{"ops"},
                     {"bytes"},
                     {"errors"},
                     {"retransmits"},
                     {"total_ns"},
                     {"split_ops"},
                     {"queue_ns"},
                     {"network_ns"},
                     {"server_ns"},
                     {"in_flight"},
                     {"oldest_ns", Measure::Merge::max},
                     {"failed"},
                     {"device_ns"},
                     {"file_bytes", Measure::Merge::max}},
        .has_histogram = true,
        .max_rows = 2048,
        .drop_order = {{"file"},
                       {"cgroup", "folder"},
                       {"program", "size"},
                       {"job", "mount"},
                       {"user", "uid"},
                       {"op", "server", "error"}},
        .weight = {io::ops, io::in_flight},
        .fair_to = "user",
        .indexed_keys = {"user", "job"},
        .has_view = true,
    };
    return shape;
}

const Dataset& io::nfs_slowest() {
    static const Dataset shape{
        .name = "slow",
        .keys = {"user", "uid", "program", "job", "cgroup", "server", "mount", "file", "op", "ended", "error",
                 "folder"},
        .measures = {{"requests"}, {"total_ns"}, {"round_trip_ns"}, {"bytes"}},
        .max_rows = 1024,
        .drop_order = {{"user", "uid", "program", "job", "cgroup", "server", "mount", "file", "op", "ended", "error",
                        "folder"}},
        .weight = {inquest::slow_requests::total_ns},
        .fair_to = "user",
    };
    return shape;
}

const Dataset& io::requests() {
    static const Dataset shape = with_protocol(nfs_requests(), "io");
    return shape;
}

const Dataset& io::slowest() {
    static const Dataset shape = with_protocol(nfs_slowest(), "io_slow");
    return shape;
}

const Dataset& io::connections() {
    static const Dataset shape{
        .name = "rpc",
        .keys = {"server", "program", "connection", "state", "reason", "method"},
        .measures = {{"calls"},
                     {"seconds"},
                     {"split_calls"},
                     {"queue_ns"},
                     {"network_ns"},
                     {"server_ns"},
                     {"path_ns"},
                     {"sent_bytes"},
                     {"received_bytes"},
                     {"rpc_retransmits"},
                     {"tcp_retransmits"},
                     {"timeouts"},
                     {"reconnects"},
                     {"slot_stalls"},
                     {"window_stalls"},
                     {"in_flight"},
                     {"oldest_ns", Measure::Merge::max}},
        .max_rows = 2048,
        .drop_order = {{"connection"}, {"reason", "method"}, {"server", "program"}},
        .weight = {rpc::calls, rpc::in_flight},
        .fair_to = "server",
    };
    return shape;
}

}  // namespace inquest
