#pragma once

#include "daemon/sources.h"

namespace inquest {

// The sources of an agent or a hub, which run on through each new configuration.
class RunningSources {
public:
    RunningSources(const Config& config, const SourcePlan& plan) : ticker_(make_ticker(config, plan)) {}

    // As the same members of Ticker.
    Signals::Event wait(Signals& signals) const { return ticker_.wait(signals); }
    std::vector<Frame> tick(bool last = false) { return ticker_.tick(last); }
    void reconfigure(const Config& config, const SourcePlan& plan) {
        ticker_.reconfigure(config, source_makers(config, plan));
    }

private:
    Ticker ticker_;
};

}  // namespace inquest
