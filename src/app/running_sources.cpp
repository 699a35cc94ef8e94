#include "app/running_sources.h"

#include <utility>

namespace inquest {

RunningSources::RunningSources(const Config& config, const SourcePlan& plan) : config_(config), plan_(plan) {
    groups_.push_back({&SourcePlan::capture, {"sites", "capture", "nfs", "rpc"}});
    groups_.push_back({&SourcePlan::switches, {"switch", "link"}});
    groups_.push_back({&SourcePlan::services, {"sites", "service"}});
    start_changed(config, plan);
}

void RunningSources::start_changed(const Config& config, const SourcePlan& plan) {
    for (auto& group : groups_) {
        SourcePlan part{.cgroup = plan.cgroup};
        part.*group.kind = plan.*group.kind;
        std::string settings = part.*group.kind ? "on" : "off";
        for (const auto& section : group.sections) {
            const auto found = config.fingerprints.find(section);
            settings += found == config.fingerprints.end() ? "" : section + found->second;
        }
        if (group.ticker && settings == group.settings) {
            continue;
        }
        // The old probes go first: for as long as both were attached, packets would count twice.
        std::vector<Coverage> interrupted;
        if (group.ticker) {
            auto last = group.ticker->tick(true);
            interrupted = part.capture && !last.empty() ? last.back().coverage : interrupted;
            keep(std::move(last));
        }
        const Seconds stopped_at = wall_seconds();
        group.ticker.reset();
        const auto note_the_gap = [&] {
            Frame frame{.start = wall_seconds()};
            for (const auto& stretch : interrupted) {
                frame.cover({stretch.source, {stopped_at, frame.start + 1}, "the probes were reloaded"});
            }
            keep(frame.coverage.empty() ? std::vector<Frame>{} : std::vector{std::move(frame)});
        };
        try {
            group.ticker.emplace(make_ticker(config, part));
        } catch (const std::exception&) {
            note_the_gap();
            throw;
        }
        note_the_gap();
        group.settings = settings;
    }
}

void RunningSources::reconfigure(const Config& config, const SourcePlan& plan) {
    try {
        start_changed(config, plan);
    } catch (const std::exception&) {
        start_changed(config_, plan_);
        throw;
    }
    config_ = config;
    plan_ = plan;
}

Signals::Event RunningSources::wait(Signals& signals) const {
    for (const auto& group : groups_) {
        if (!group.ticker) {
            throw Error("the sources start with neither the new configuration nor the old one");
        }
        if (const auto event = group.ticker->wait(signals); event != Signals::Event::timeout) {
            return event;
        }
    }
    return Signals::Event::timeout;
}

std::vector<Frame> RunningSources::tick(bool last) {
    for (auto& group : groups_) {
        keep(group.ticker->tick(last));
    }
    std::vector<Frame> frames;
    for (auto& [start, frame] : std::exchange(counted_, {})) {
        frames.push_back(std::move(frame));
    }
    return frames;
}

void RunningSources::keep(std::vector<Frame> frames) {
    for (auto& frame : frames) {
        if (const auto found = counted_.find(frame.start); found != counted_.end()) {
            found->second.merge(frame);
        } else {
            const Seconds start = frame.start;
            counted_.emplace(start, std::move(frame));
        }
    }
}

}  // namespace inquest
