#pragma once

#include <atomic>
#include <condition_variable>
#include <optional>

#include "base/periodic.h"
#include "base/workload.h"
#include "core/history.h"
#include "daemon/metrics/frame_counters.h"
#include "http/message.h"

namespace inquest {

// An agent that sends to a hub sees neither the switch nor the other agents.
enum class Sight { own_host, everything };

// The /metrics endpoint of an agent or a hub, which docs/reference/metrics.md describes. Safe to call from several
// threads.
class Metrics {
public:
    // Calls `look` with the store and the configuration as they are now.
    using Read = std::function<void(const std::function<void(const History&, const Config&)>& look)>;

    // `own` adds what the process knows without the store.
    Metrics(const Module& module, Read read, Sight sight, std::function<void(MetricsWriter&)> own = {});
    ~Metrics() { stop(); }

    // The gauges are read no more.
    void stop() { workload_.is_cancelled = true; }

    void count(std::span<const Frame> frames, const Config& config);

    // A frame that a hub has stored for an agent.
    void count(const std::string& host, const Frame& frame, const Config& config);

    void set_sight(Sight sight) { sight_ = sight; }

    // With the gauges as they were last read. Only just after the start does it wait for them.
    std::string text();

    // It refers to this object.
    Route route(Guard readers);

private:
    void write_gauges(MetricsWriter& out, Seconds now) const;
    void refresh_gauges();

    std::vector<Gauges> kinds_;
    Read read_;
    std::function<void(MetricsWriter&)> own_;
    std::atomic<Sight> sight_;
    Seconds started_ = wall_seconds();
    FrameCounters counters_;
    std::mutex gauges_mutex_;
    std::condition_variable gauges_read_;
    std::optional<std::string> gauges_;
    std::int64_t gauges_due_ns_ = 0;
    Workload workload_;
    Periodic thread_;
};

}  // namespace inquest
