#pragma once

#include <atomic>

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

    Metrics(const Module& module, Read read, Sight sight)
        : kinds_(module.gauges), read_(std::move(read)), sight_(sight), counters_(module) {}

    void count(std::span<const Frame> frames, const Config& config);

    // A frame that a hub has stored for an agent.
    void count(const std::string& host, const Frame& frame, const Config& config);

    void set_sight(Sight sight) { sight_ = sight; }

    std::string text(Seconds now);

    // It refers to this object.
    Route route(Guard readers);

private:
    void write_gauges(MetricsWriter& out, Seconds now) const;

    std::vector<Gauges> kinds_;
    Read read_;
    std::atomic<Sight> sight_;
    Seconds started_ = wall_seconds();
    FrameCounters counters_;
    std::mutex gauges_mutex_;
    std::string gauges_;
    Seconds gauges_at_ = 0;
};

}  // namespace inquest
