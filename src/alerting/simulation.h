// A watcher on made-up history and a made-up clock, for tests.
#pragma once

#include <algorithm>

#include <nlohmann/json.hpp>

#include "store/memory/memory_history.h"
#include "io/nfs/datasets.h"
#include "alerting/watcher.h"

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
    Seconds oldest = 0;  // The age of a request that is still waiting.

    std::uint64_t sum_ns(double mean_ms) const { return std::llround(mean_ms * 1e6 * static_cast<double>(ops)); }
    std::uint64_t total_ns() const { return sum_ns(queue_ms) + sum_ns(network_ms) + sum_ns(server_ms); }

    void add_requests_to(Frame& frame) const {
        Rows& rows = frame.rows(nfs::dataset());
        const auto row =
            rows.add({user, "1", "fio", "", "/", server, "/mnt", file, op},
                     {ops, ops * bytes_each, 0, 0, total_ns(), ops, sum_ns(queue_ms), sum_ns(network_ms),
                      sum_ns(server_ms), oldest > 0 ? 1U : 0U, static_cast<std::uint64_t>(oldest * kNsPerSecond)});
        if (ops > 0) {
            rows.histogram(row).record(total_ns() / ops, ops);
        }
    }

    void add_calls_to(Frame& frame) const {
        frame.rows(rpc::dataset())
            .add({server, "nfs", "tcp/700", oldest > 0 ? rpc::kServerSlow : rpc::kOk, "", "passive"},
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

class Simulation {
public:
    static constexpr Seconds kStart = 1'800'057'600;  // A midnight.

    explicit Simulation(Duties its_duties) : duties(std::move(its_duties)), watcher_(std::in_place, store, now) {}

    // Calls `fill` for each second, and lets the watcher look now and then.
    void live(Seconds seconds, const std::function<void()>& fill) {
        for (const Seconds end = now + seconds; now < end;) {
            fill();
            ++now;
            if (now % look_every == 0 || now == end) {
                watcher_->step(config, duties, now);
                store.forget_before(now - keep);
            }
        }
    }

    void serve(Seconds seconds, const std::vector<MadeUpRequests>& all) {
        live(seconds, [&] { store.add("a", storage_frame(now, all)); });
    }

    // Another watcher takes over, with nothing but the store.
    void restart(bool cleanly = true) {
        if (cleanly) {
            watcher_->save(now);
        }
        watcher_.emplace(store, now);
    }

    // In the order of their detection.
    std::vector<Finding> findings(std::string_view severity = {}) const {
        auto all = read_findings(store, kAllTime);
        std::erase_if(all, [&](const Finding& finding) { return !severity.empty() && finding.severity != severity; });
        std::ranges::stable_sort(all, {}, &Finding::detected_at);
        return all;
    }

    MemoryHistory store;
    Config config;
    Duties duties;
    Seconds now = kStart;
    Seconds look_every = 10;
    Seconds keep = 150;

private:
    std::optional<Watcher> watcher_;
};

inline nlohmann::json evidence_of(const Finding& finding) {
    return nlohmann::json::parse(finding.evidence);
}

// For the messages of tests.
inline std::ostream& operator<<(std::ostream& out, const Finding& finding) {
    return out << finding.severity << ' ' << finding.kind << " at " << finding.detected_at - Simulation::kStart << ' '
               << finding.evidence;
}

}  // namespace inquest
