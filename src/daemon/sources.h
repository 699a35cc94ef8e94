#pragma once

#include "daemon/ticker.h"
#include "core/checkup.h"
#include "core/config.h"

namespace inquest {

// Which sources a command runs.
struct SourcePlan {
    bool capture = false;  // The kernel's probes.
    bool switches = false;
    bool services = false;
    std::string cgroup;  // Empty for the whole host.
};

// Each keeps its own copy of what it needs from the configuration.
std::vector<SourceMaker> source_makers(const Config& config, const SourcePlan& plan);
Ticker make_ticker(const Config& config, const SourcePlan& plan);

// What `doctor` says of the same sources.
Checks check_sources(const Config& config, const SourcePlan& plan);

}  // namespace inquest
