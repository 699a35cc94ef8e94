#pragma once

#include <atomic>

#include "daemon/listener.h"
#include "daemon/metrics/metrics.h"

namespace inquest {

// An agent's --listen, which serves /metrics and nothing else.
class MetricsListener {
public:
    MetricsListener(const Module& module, const std::string& listen, const Config& config, const History& history,
                    std::function<void(MetricsWriter&)> own);

    void count(std::span<const Frame> frames) { metrics_.count(frames, *config_.load()); }

    // A new configuration in two steps, as for a Listener.
    std::shared_ptr<const Access> check(const Config& next) const { return listener_.check(next.get<HubConfig>()); }
    void use(const Config& next, std::shared_ptr<const Access> access);

private:
    std::atomic<std::shared_ptr<const Config>> config_;
    Metrics metrics_;
    Listener listener_;
};

}  // namespace inquest
