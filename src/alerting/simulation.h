// A watcher on made-up history and a made-up clock, for tests.
#pragma once

#include <algorithm>

#include <nlohmann/json.hpp>

#include "alerting/watcher.h"
#include "store/memory/memory_history.h"

namespace inquest {

class Simulation {
public:
    static constexpr Seconds kStart = 1'800'057'600;  // A midnight.

    Simulation(std::vector<Rule> rules, Duties its_duties)
        : duties(std::move(its_duties)), rules_(std::move(rules)), watcher_(std::in_place, store, rules_, now) {}

    // Calls `fill` for each second, and lets the watcher look now and then.
    void live(Seconds seconds, const std::function<void()>& fill) {
        for (const Seconds end = now + seconds; now < end;) {
            fill();
            ++now;
            if (now % look_every == 0 || now == end) {
                watcher_->step(config, duties, now);
                store.forget_before(now - keep);
            }
        }
    }

    void step_clock(Seconds forward) {
        now += forward;
        watcher_->note_clock_step(now);
    }

    // Another watcher takes over, with nothing but the store.
    void restart(bool cleanly = true) {
        if (cleanly) {
            watcher_->save(now);
        }
        watcher_.emplace(store, rules_, now);
    }

    // In the order of their detection.
    std::vector<Finding> findings(std::string_view severity = {}) const {
        auto all = read_findings(store, kAllTime);
        std::erase_if(all, [&](const Finding& finding) { return !severity.empty() && finding.severity != severity; });
        std::ranges::stable_sort(all, {}, &Finding::detected_at);
        return all;
    }

    MemoryHistory store;
    Config config;
    Duties duties;
    Seconds now = kStart;
    Seconds look_every = 10;
    Seconds keep = 150;

private:
    std::vector<Rule> rules_;
    std::optional<Watcher> watcher_;
};

inline nlohmann::json evidence_of(const Finding& finding) {
    return nlohmann::json::parse(finding.evidence);
}

// For the messages of tests.
inline std::ostream& operator<<(std::ostream& out, const Finding& finding) {
    return out << finding.severity << ' ' << finding.kind << " at " << finding.detected_at - Simulation::kStart << ' '
               << finding.evidence;
}

}  // namespace inquest
