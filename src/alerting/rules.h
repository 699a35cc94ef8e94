// The rules that turn history into findings. Each picks up where it left off.
#pragma once

#include "core/config.h"
#include "alerting/baselines.h"
#include "alerting/alert_state.h"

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

struct Round {
    const History& history;
    const Config& config;
    Seconds now;
    Casebook& cases;
    Baselines& baselines;
    Progress& progress;

    // After a pause, a rule reads at most this far back.
    static constexpr Seconds kLongestCatchUp = 10 * kMinute;

    // The time before which the agents' frames have arrived, at the coarsest resolution that any of them sends.
    Seconds settled() const;
};

// Of the one host whose history this is.
void watch_storage(Round& round, const std::string& host);

void watch_link(Round& round, const LinkConfig& link);
void watch_sla(Round& round, const SlaConfig& sla);

// Silence counts only with `expects_agents`: while no hub listened, none could be heard.
void watch_agents(Round& round, bool expects_agents);

constexpr std::string_view kStoreKeys = "store\n";

// `host` is empty for a hub's store.
void watch_store(Round& round, const std::string& host);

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
