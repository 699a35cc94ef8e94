#pragma once

#include "store/retention/state.h"
#include "store/store_notices.h"

namespace inquest {

// Decides what a store may delete, and says so first. For one thread, in one process of those that share the store.
//
// History expires by time that has really passed. A retention that would delete more than the one before waits a day
// behind a notice, unless it is confirmed.
class RetentionEnforcer {
public:
    static constexpr Seconds kNoticePeriod = kDay;

    explicit RetentionEnforcer(DurableStore& store) : store_(store) {}

    // Maintains the store. Call it every few seconds, and again at once if it returns false.
    bool step(const Retention& configured, const Instant& now);

private:
    void load(const Retention& configured, const Instant& now);
    RetentionState first_state(const Retention& configured, const Instant& now) const;
    std::optional<Seconds> oldest_up_to(Seconds unit) const;
    Expiry plan(const Retention& configured, const Instant& now);
    void follow(const Retention& configured, const Instant& now);
    std::vector<std::string> losses_under(const Retention& shorter, Seconds then) const;
    void tell_of_size(const Instant& now);
    void expire_set_aside(const Instant& now);
    void save(bool is_urgent);

    DurableStore& store_;
    AgeClock own_clock_;  // The readings that no store has taken yet.
    std::optional<RetentionState> state_;
    std::string store_instance_;
    std::optional<std::uint64_t> confirming_;
    std::optional<StoreNotice> pending_notice_;
    std::vector<StoreNotice> notices_;
    std::optional<std::vector<StoreNotice>> stored_notices_;
    std::optional<Seconds> saved_at_;
};

}  // namespace inquest
