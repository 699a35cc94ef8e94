#pragma once

#include <atomic>

#include "http/message.h"
#include "core/history.h"
#include "daemon/metrics/frame_counters.h"
#include "daemon/metrics/gauges.h"

namespace inquest {

// The /metrics page of an agent or a hub, which docs/reference/metrics.md describes. Safe to call from several threads.
class Metrics {
public:
    Metrics(Answers answers, Sight sight) : answers_(std::move(answers)), sight_(sight) {}

    void count(std::span<const Frame> frames, const Config& config);

    // A frame that a hub has stored for an agent.
    void count(const std::string& host, const Frame& frame, const Config& config);

    void set_sight(Sight sight) { sight_ = sight; }

    std::string page(Seconds now);

    // It refers to this object.
    Route route(Guard readers);

private:
    Answers answers_;
    std::atomic<Sight> sight_;
    Seconds started_ = wall_seconds();
    FrameCounters counters_;
    std::mutex gauges_mutex_;
    std::string gauges_;
    Seconds gauges_at_ = 0;
};

}  // namespace inquest
