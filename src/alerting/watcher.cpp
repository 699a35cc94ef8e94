#include "alerting/watcher.h"

#include "alerting/own_health.h"
#include "base/workload.h"

namespace inquest {

Watcher::Watcher(Store& store, std::vector<Rule> rules, Seconds now, Announce announce, OnChange on_change)
    : store_(store),
      rules_(std::move(rules)),
      announce_(std::move(announce)),
      on_change_(std::move(on_change)),
      listening_since_(now),
      progress_stored_at_(now),
      alerts_(store, now),
      baselines_(store, now),
      progress_(store) {}

void Watcher::keep(std::vector<Record> records) {
    std::move(records.begin(), records.end(), std::back_inserter(unstored_));
}

void Watcher::step(const Config& config, const Duties& duties, Seconds now, const History* reader) {
    // Rules read findings and reports from the store, so they wait until it has taken the last ones.
    if (!unstored_.empty()) {
        commit(now, false);
    }
    baselines_.set_limit(duties.agents ? Baselines::kMostOfHub : Baselines::kMostOfAgent);
    Round round{
        reader != nullptr ? *reader : store_, store_,   config, now, alerts_, baselines_, progress_, duties, rules_,
        std::abs(now - listening_since_),     unstored_};
    for (const auto& rule : rules_) {
        round.attempt([&] { rule.evaluate(round); });
        checkpoint();
    }
    watch_own_health(round);
    // Not every rule runs in every round.
    if (constexpr Seconds kLagStands = 10; round.lag >= lag_ || std::abs(now - lag_at_) > kLagStands) {
        lag_ = round.lag;
        lag_at_ = now;
    }
    // Those that no rule looks after any more, such as a link's that has left the configuration.
    if (!round.failure) {
        alerts_.close_lapsed({}, now - Round::kLongestCatchUp);
    }
    commit(now, false);
    if (round.failure) {
        std::rethrow_exception(round.failure);
    }
}

void Watcher::commit(Seconds now, bool everything) {
    const auto changes = alerts_.take_changes(now);
    for (const auto& [finding, is_new] : changes) {
        unstored_.push_back(to_record(finding));
        if (is_new && announce_) {
            keep(announce_(finding));
        }
        if (on_change_) {
            on_change_(finding, is_new);
        }
    }
    keep(baselines_.take_records(now, everything));
    if (!unstored_.empty() || everything || std::abs(now - progress_stored_at_) >= kMinute) {
        auto records = unstored_;
        records.push_back(progress_.record(now));
        try {
            store_.put(records);
        } catch (const std::exception&) {
            listening_since_ = now;  // The agents' batches are refused too.
            throw;
        }
        unstored_.clear();
        progress_stored_at_ = now;
    }
}

}  // namespace inquest
