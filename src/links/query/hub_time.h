#pragma once

#include "core/select.h"
#include "links/ledger/places.h"
#include "links/query/skew_history.h"

namespace inquest {

// A host's clock against the hub's. If it changed in the range, where it was furthest off.
struct HostClock {
    double ahead_seconds = 0;
    double doubt_seconds = 0;  // The measurement's error, and how much the skew varied in the range.
    Seconds shift = 0;         // By which its history is moved to make up for it.
};

using HostClocks = std::map<std::string, HostClock, std::less<>>;

// Reads a range of the hub's time: each second of a host's history is moved by the skew that its clock had then.
class HubTime {
public:
    using Steps = std::vector<std::pair<Seconds, Rows>>;

    // After a clock is set back, some of its seconds hold the counts of two periods. They are read for both.
    enum class Passed { once, twice, either };

    HubTime() = default;

    // `unit` is that of the history. Hosts are moved by multiples of `grain`.
    HubTime(const History& history, TimeRange range, Seconds unit, Seconds grain, Seconds now);

    const HostClocks& clocks() const { return clocks_; }

    // Time that passed twice has only its problem.
    const std::vector<Coverage>& coverage() const { return coverage_; }

    // Several steps may have one start. One is shorter than was asked if its host was moved by a part of a step.
    Steps scan(const History& history, const Selection& wanted, Passed passed = Passed::once) const;

    Seconds own_time(std::string_view host, Seconds time) const;

    // A part of a host's history that is moved as one.
    struct Move {
        TimeRange own;
        Seconds shift = 0;
        bool passed_twice = false;
        Seconds drift = 0;  // Seconds of the hub's after it that the clock left out without a break.
    };

private:
    void move_coverage(const std::vector<Coverage>& own);

    Seconds unit_ = 1;
    HostClocks clocks_;
    std::map<std::string, std::vector<Move>, std::less<>> moves_;
    ledger::Names unmoved_;
    std::vector<Coverage> coverage_;
};

}  // namespace inquest
