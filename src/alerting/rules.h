// What a rule works with. Rules turn history into findings, and each picks up where it left off.
#pragma once

#include <exception>
#include <functional>
#include <span>

#include "alerting/alert_state.h"
#include "alerting/baselines.h"
#include "core/config.h"

namespace inquest {

// How far each rule has read.
class Progress {
public:
    explicit Progress(const History& history);

    // No earlier than `earliest`, and, should the clock have been set back, no later than `now`.
    Seconds& of(const std::string& rule, Seconds earliest, Seconds now);

    Record record(Seconds now) const;

private:
    std::map<std::string, Seconds> reached_;
};

// What one process looks after.
struct Duties {
    std::string own_host;    // An agent's: the rules about one host look at it. Empty for a hub.
    bool all_hosts = false;  // The store has every host's history, which some rules need.
    bool agents = false;     // Agents report to this process.

    struct FailingReceiver {
        std::string name;
        Seconds since = 0;
        std::string reason;
    };
    std::vector<FailingReceiver> failing_receivers;
};

struct Round;

struct Rule {
    void (*evaluate)(Round& round) = nullptr;
    // On a hub: adds what the agent could not see to the finding that its report opens.
    void (*add_to_report)(Round& round, Finding& finding, const Finding& report, const std::string& host) = nullptr;
};

// One evaluation of all the rules.
struct Round {
    const History& history;
    Store& store;  // For summaries that later work in this round reads.
    const Config& config;
    Seconds now;
    AlertState& alerts;
    Baselines& baselines;
    Progress& progress;
    const Duties& duties;
    std::span<const Rule> rules;
    Seconds listened_for;          // Since this process last could not take agents' batches.
    std::vector<Record>& records;  // To be stored with the findings of this round.
    std::exception_ptr failure;
    Seconds lag = 0;      // The most settled history that a rule has not judged.
    std::string lagging;  // What that rule is about.

    // After a pause, a rule reads at most this far back.
    static constexpr Seconds kLongestCatchUp = 10 * kMinute;

    struct Settled {
        Seconds until = 0;       // The agents' frames of the time before this have arrived.
        Seconds resolution = 1;  // The coarsest that any sends.
    };
    Settled settled(std::string_view source) const;

    void note_lag(std::string_view what, Seconds unjudged);

    // A failure is kept for the end of the round, so that the other work is still done.
    void attempt(const std::function<void()>& work);
};

// For a state that is looked at anew in each round: opens its finding, or brings the open one's evidence up to date.
Finding& keep_open(Round& round, Finding finding);

// Closes the findings of these keys that `keep_open` has not been given in this round.
void close_unconfirmed(Round& round, std::string_view key_prefix);

// Whether a novelty is far enough from the mean to tell of: small differences are new all the time.
bool is_notable(const Observation& seen, bool only_rises);

// Adds to a notice that gathers all that is new in one place, until there has been nothing more for a while.
Finding& note_novelty(Round& round, const std::string& place_key, const Observation& seen, Seconds time,
                      const std::string& sentence, const Query& command);

}  // namespace inquest
