#pragma once

#include "cli/command.h"
#include "daemon/ticker.h"

namespace inquest {

// What an agent and a hub do in their own ways.
struct DaemonSteps {
    std::function<void(std::vector<Frame>)> take_frames;

    // Takes on the whole configuration, or throws and keeps the old one.
    std::function<void(const Config&)> reconfigure;

    // While it says so, systemd's watchdog is not fed. A loop that no longer ticks does not feed it either.
    std::function<bool()> is_stuck = [] { return false; };
};

// Ticks until SIGTERM or SIGINT, and leaves the last tick to the caller. SIGHUP reads the configuration again.
void run_until_stopped(Signals& signals, const Arguments& arguments, Ticker& sources, const DaemonSteps& steps);

}  // namespace inquest
