#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trace/capture/engine.h"
#include "trace/capture/follower.h"
#include "trace/trace.h"

namespace inquest::trace {

struct Attachment {
    std::unique_ptr<Follower> follower;
    std::unique_ptr<Engine> engine;
    std::string engine_name;
    bool tracepoints_only = false;
    std::vector<Probe> probes;
    std::vector<std::string> notices;
};

// Selects, and attaches by the best way that the kernel accepts. The follower is only loaded.
Attachment attach(const Options& options, const Target& target);

}  // namespace inquest::trace
