// Storage history for tests.
#pragma once

#include <cmath>

#include "alerting/simulation.h"
#include "core/frame.h"
#include "io/model/errors.h"
#include "io/query/view.h"

namespace inquest {

// One second's requests of one user. The parts are means.
struct MadeUpRequests {
    std::string user = "acme";
    std::uint64_t ops = 100;
    double queue_ms = 0.1;
    double network_ms = 1;
    double server_ms = 1;
    std::string op = "read";
    std::string server = "10.0.0.9";
    std::string file = "/mnt/f";
    std::uint64_t bytes_each = 4096;
    double oldest = 0;  // In seconds: the age of a request that is still waiting.
    std::string error;
    std::string state;  // Of its connection, if that is not the usual one.

    std::uint64_t sum_ns(double mean_ms) const { return std::llround(mean_ms * 1e6 * static_cast<double>(ops)); }
    std::uint64_t total_ns() const { return sum_ns(queue_ms) + sum_ns(network_ms) + sum_ns(server_ms); }

    void add_requests_to(Frame& frame) const {
        Rows& rows = frame.rows(io::nfs_requests());
        const auto row =
            rows.add({user, "1", "fio", "", "/", server, "/mnt", file, op, error, file.substr(0, file.rfind('/'))},
                     {ops, ops * bytes_each, error.empty() ? 0 : ops, 0, total_ns(), ops, sum_ns(queue_ms),
                      sum_ns(network_ms), sum_ns(server_ms), oldest > 0 ? 1U : 0U,
                      static_cast<std::uint64_t>(oldest * kNsPerSecond), io::is_outage(error, op) ? ops : 0});
        if (ops > 0) {
            rows.histogram(row).record(total_ns() / ops, ops);
        }
    }

    void add_calls_to(Frame& frame) const {
        frame.rows(io::connections())
            .add({server, "nfs", "tcp/700",
                  !state.empty() ? state
                  : oldest > 0   ? rpc::kServerSlow
                                 : rpc::kOk,
                  "", "passive"},
                 {ops, 1, ops, sum_ns(queue_ms), sum_ns(network_ms), sum_ns(server_ms), 0, 0, ops * bytes_each});
    }
};

inline Frame storage_frame(Seconds time, const std::vector<MadeUpRequests>& all = {}) {
    Frame frame{.start = time, .coverage = {{"nfs", {time, time + 1}}, {"rpc", {time, time + 1}}}};
    for (const auto& requests : all) {
        requests.add_requests_to(frame);
        requests.add_calls_to(frame);
    }
    return frame;
}

class StorageSimulation : public Simulation {
public:
    using Simulation::Simulation;

    void serve(Seconds seconds, const std::vector<MadeUpRequests>& all) {
        live(seconds, [&] { store.add("a", storage_frame(now, all)); });
    }
};

}  // namespace inquest
