// What went wrong on a link, who caused it and who was hurt. docs/method/health.md gives the rules.
#pragma once

#include "links/query/link_series.h"

namespace inquest {

struct Cause {
    Party party;                   // Of that user's, the one that weighs most.
    std::optional<double> before;  // In bits a second. Only if the rise is what names it.
    double offered = 0;            // Or, of bursts, the peak.
    double share = 0;              // Of all that was offered.
};

struct Victim {
    Party party;
    std::optional<double> lost_bytes;
    double lost_share = 0;
    std::optional<double> before;  // In bits a second.
    double during = 0;
    bool was_slowed = false;
    bool is_cause = false;
};

struct Trouble {
    enum class Kind {
        full,        // By the mean use.
        full_class,  // By a configured capacity, or because only that class loses or queues.
        limited,     // Below its capacity, as by a policer or a slower circuit.
        bursts,
        loss,  // With no sign that load is the reason.
    };

    Kind kind = Kind::loss;
    TimeRange range;             // From the arrival of its cause, if that came to a link in trouble.
    Seconds first_seen = 0;      // When the link came into this state.
    bool began_earlier = false;  // Than the series.
    bool goes_on = false;        // To the series' end.
    Seconds seconds = 0;         // Of troubled steps in the range that was asked.
    ledger::Names classes;       // None if it is the whole link's.
    double lost_share = 0;       // Of those classes.
    double discards = 0;
    double delivered = 0;  // In bits a second.
    std::optional<Cause> cause;
    std::vector<Victim> victims;  // The worst first, and the cause's own last.

    bool hurts_others() const { return !victims.empty() && !victims.front().is_cause; }
};

struct LinkDiagnosis {
    std::vector<bool> is_full;       // For each step of the series.
    std::optional<Trouble> trouble;  // The worst.
};

// Steps before `asked` only show what was usual.
LinkDiagnosis diagnose(const LinkSeries& series, TimeRange asked);

}  // namespace inquest
