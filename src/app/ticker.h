#pragma once

#include <functional>
#include <memory>

#include "base/log.h"
#include "base/signals.h"
#include "model/frame.h"

namespace inquest {

struct SourceMaker {
    std::string name;  // Under which a failure becomes a gap.
    std::function<std::unique_ptr<Source>()> make;
    bool essential = false;  // Failing to make it at the start is fatal.
};

// Asks each source for its counts once a second, on the caller's thread. A source that fails becomes a gap with
// its reason, and is made anew a little later.
class Ticker {
public:
    // Runs on the frames of each tick once every source has had its turn.
    using Adjust = std::function<void(Tick&)>;

    explicit Ticker(const std::vector<SourceMaker>& makers, std::vector<Adjust> adjustments = {});

    // Waits for the next second to begin, or for a signal or input.
    Signals::Event wait(Signals& signals, int input_fd = -1) const;

    // What was counted since the last call, capped. With `last`, the running second too.
    std::vector<Frame> tick(bool last = false);

private:
    struct Slot {
        SourceMaker maker;
        TroubleLog log;
        std::unique_ptr<Source> source;
        std::string problem;
        std::int64_t retry_at_ns = 0;
    };

    static void fail(Slot& slot, const std::exception& error);
    static void collect(Slot& slot, Tick& tick);

    std::vector<Slot> slots_;
    std::vector<Adjust> adjustments_;
    Seconds reached_ = 0;
    std::int64_t ticked_at_ns_ = 0;
};

}  // namespace inquest
