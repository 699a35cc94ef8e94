#include "daemon/ticker.h"

#include <malloc.h>

#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace inquest {
namespace {

constexpr std::int64_t kRetrySourceNs = 10 * kNsPerSecond;

// A tick that is later than this no longer vouches for its seconds one by one.
constexpr Seconds kLongestOrdinaryTick = 3;

void run_steps(Tick& tick) {
    for (const auto& step : std::exchange(tick.steps, {})) {
        try {
            step.run(tick);
        } catch (const std::exception& error) {
            log_warning(fmt::format("{}: {}", step.name, error.what()));
        }
    }
}

}  // namespace

Ticker::Ticker(const std::vector<SourceMaker>& makers, TickerClocks clocks) : clocks_(std::move(clocks)) {
    for (const auto& maker : makers) {
        slots_.push_back(start(maker));
    }
    // Loading probes reads the kernel's types, whose megabytes would otherwise stay with the process.
    ::malloc_trim(0);
    reached_ = clocks_.wall_ns() / kNsPerSecond;
    ticked_at_ns_ = clocks_.monotonic_ns();
}

Ticker::Slot Ticker::start(const SourceMaker& maker) const {
    Slot slot{maker, TroubleLog(maker.name)};
    try {
        slot.source = maker.make();
    } catch (const Error& error) {
        if (maker.essential || error.is_bad_input()) {
            throw;
        }
        fail(slot, error);
    }
    return slot;
}

void Ticker::reconfigure(const Config& config, const std::vector<SourceMaker>& makers) {
    std::map<std::string, std::list<Slot>::iterator> chosen;
    for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
        chosen.emplace(slot->maker.name, slot);
    }
    std::list<Slot> started;
    std::map<std::string, ReloadableSource::Change> changes;
    for (const auto& maker : makers) {
        const auto known = chosen.find(maker.name);
        if (known != chosen.end() && known->second->maker.settings == maker.settings) {
            continue;
        }
        if (known != chosen.end() && known->second->source) {
            changes[maker.name] = known->second->source->prepare(config);
        } else {
            chosen[maker.name] = started.insert(started.end(), start(maker));
        }
    }

    slots_.splice(slots_.end(), started);
    for (auto& slot : slots_) {
        slot.is_retired = true;
    }
    for (const auto& maker : makers) {
        const auto slot = chosen.at(maker.name);
        slots_.splice(slots_.end(), slots_, slot);
        slot->maker = maker;
        slot->is_retired = false;
        try {
            if (const auto change = changes.extract(maker.name)) {
                change.mapped()();
            }
        } catch (const std::exception& error) {
            fail(*slot, error);
        }
    }
    slots_.remove_if([](const Slot& slot) { return slot.is_retired && !slot.source; });
    ::malloc_trim(0);
}

void Ticker::fail(Slot& slot, const std::exception& error) const {
    slot.source.reset();
    slot.problem = printable(error.what());
    slot.log.failed(slot.problem);
    slot.retry_at_ns = clocks_.monotonic_ns() + kRetrySourceNs;
}

void Ticker::collect(Slot& slot, Tick& tick) const {
    try {
        if (slot.source) {
            if (slot.is_retired) {
                slot.source->retire();
            }
            slot.source->collect(tick);
            slot.log.succeeded();
            return;
        }
        if (!tick.last && clocks_.monotonic_ns() >= slot.retry_at_ns) {
            slot.source = slot.maker.make();
        }
    } catch (const std::exception& error) {
        fail(slot, error);
    }
    for (const auto& name : slot.maker.covers.empty() ? std::vector{slot.maker.name} : slot.maker.covers) {
        tick.cover(name, slot.problem);
    }
}

Signals::Event Ticker::wait(Signals& signals, int input_fd) const {
    for (;;) {
        const auto now_ns = clocks_.wall_ns();
        if (now_ns / kNsPerSecond != reached_) {
            return signals.wait(0);
        }
        if (const auto event = signals.wait(kNsPerSecond - now_ns % kNsPerSecond, input_fd);
            event != Signals::Event::timeout) {
            return event;
        }
    }
}

std::vector<Frame> Ticker::tick(bool last) {
    const Seconds now = clocks_.wall_ns() / kNsPerSecond;
    const Seconds until = last ? now + 1 : now;
    const Seconds elapsed = (clocks_.monotonic_ns() - ticked_at_ns_) / kNsPerSecond + 1;
    // After a step of the clock, the seconds that never happened are left as a gap, and those that happen twice
    // hold the counts of both times, which RepeatedTime notes.
    const bool stepped = until <= reached_ || until - reached_ > elapsed + 1;
    Tick tick{.range = {stepped ? until - std::max<Seconds>(elapsed - 1, 1) : reached_, until}, .last = last};
    const Seconds step = tick.range.since - reached_;
    reached_ = now;
    ticked_at_ns_ = clocks_.monotonic_ns();

    for (auto& slot : slots_) {
        tick.last = last || slot.is_retired;
        collect(slot, tick);
    }
    slots_.remove_if([](const Slot& slot) { return slot.is_retired; });
    run_steps(tick);

    auto& coverage = tick.frame().coverage;
    for (std::size_t i = 0, count = coverage.size(); i < count; ++i) {
        if (coverage[i].range != tick.range || !coverage[i].problem.empty()) {
            continue;
        }
        if (tick.range.length() > kLongestOrdinaryTick) {
            coverage[i].problem = "the process was held up: what happened meanwhile is counted in the last second";
        }
        if (std::abs(step) > 1) {
            coverage.push_back({coverage[i].source, tick.range,
                                step < 0 ? "the clock was set back by " + format_seconds(-step)
                                         : "the clock was set forward by " + format_seconds(step)});
        }
    }

    std::vector<Frame> frames;
    for (auto& [start, frame] : tick.frames) {
        frame.cap();
        if (!frame.data.empty() || !frame.coverage.empty()) {
            frames.push_back(std::move(frame));
        }
    }
    return frames;
}

}  // namespace inquest
