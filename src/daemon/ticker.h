#pragma once

#include <functional>
#include <list>
#include <memory>

#include "base/log.h"
#include "base/signals.h"
#include "core/source.h"

namespace inquest {

struct TickerClocks {
    std::function<std::int64_t()> wall_ns = inquest::wall_ns;
    std::function<std::int64_t()> monotonic_ns = inquest::monotonic_ns;
};

// Asks each source for its counts once a second, on the caller's thread. A source that fails becomes a gap with
// its reason, and is made anew a little later.
class Ticker {
public:
    explicit Ticker(const std::vector<SourceMaker>& makers, TickerClocks clocks = {});

    // Sources that `makers` still name run on, and take on `config`. The others end with the next tick.
    // If a source refuses `config`, this throws, and nothing has changed.
    void reconfigure(const Config& config, const std::vector<SourceMaker>& makers);

    // Waits for the next second to begin, or for a signal or input.
    Signals::Event wait(Signals& signals, int input_fd = -1) const;

    // What was counted since the last call, capped. With `last`, the running second too.
    std::vector<Frame> tick(bool last = false);

private:
    struct Slot {
        SourceMaker maker;
        TroubleLog log;
        std::unique_ptr<ReloadableSource> source;
        std::string problem;
        std::int64_t retry_at_ns = 0;
        bool is_retired = false;
    };

    Slot start(const SourceMaker& maker) const;
    void fail(Slot& slot, const std::exception& error) const;
    void collect(Slot& slot, Tick& tick) const;

    TickerClocks clocks_;
    std::list<Slot> slots_;
    Seconds reached_ = 0;
    std::int64_t ticked_at_ns_ = 0;
};

}  // namespace inquest
