#pragma once

#include <functional>

#include "alerting/rules.h"

namespace inquest {

// Turns a store's history into findings. All that it knows is in that store too, so another watcher can go on
// where it stopped.
class Watcher {
public:
    // Records that are stored together with a new finding.
    using Announce = std::function<std::vector<Record>(const Finding&)>;

    // Hears of each revision of a finding.
    using OnChange = std::function<void(const Finding&, bool is_new)>;

    Watcher(Store& store, std::vector<Rule> rules, Seconds now, Announce announce = {}, OnChange on_change = {});

    // Reads what has come since the last step. If a rule fails, the others still run before it throws.
    void step(const Config& config, const Duties& duties, Seconds now, const History* reader = nullptr);

    // What was heard before a step of the clock only seems old.
    void note_clock_step(Seconds now) { listening_since_ = now; }

    // The most settled history that a rule has lately left unjudged.
    Seconds lag() const { return lag_; }

    // Stores every baseline, before a stop.
    void save(Seconds now) { commit(now, true); }

private:
    void keep(std::vector<Record> records);
    void commit(Seconds now, bool everything);

    Store& store_;
    std::vector<Rule> rules_;
    Announce announce_;
    OnChange on_change_;
    Seconds listening_since_;
    Seconds progress_stored_at_;
    Seconds lag_ = 0;
    Seconds lag_at_ = 0;
    AlertState alerts_;
    Baselines baselines_;
    Progress progress_;
    std::vector<Record> unstored_;
};

}  // namespace inquest
