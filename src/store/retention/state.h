// What retention keeps in the store, so that it lasts through restarts and passes from one leading hub to the next.
#pragma once

#include <map>

#include "store/durable_store.h"
#include "store/retention/age_clock.h"
#include "store/retention_config.h"

namespace inquest {

bool same_retention(const Retention& a, const Retention& b);

inline Seconds kept(const Retention& retention, Seconds unit) {
    return PerUnit<Seconds>{retention.seconds, retention.minutes, retention.hours}[unit];
}

// Times in it are readings of `clock.elapsed()`.
struct RetentionState {
    // A configuration that keeps less than `applied`, and since when a finding has said so.
    struct Pending {
        Retention retention;
        Seconds announced = 0;
    };

    AgeClock clock;
    Retention applied;
    std::optional<Pending> pending;
    std::map<std::string, Seconds> set_aside;  // By the directory's name: when it was first seen.
    std::uint64_t confirmed = 0;               // The last Confirmation that was carried out.
    std::uint64_t revision = 0;
    PerUnit<Seconds> cut_by_smaller_size;  // What `max_bytes` had cut when it was last raised.

    Record record() const;

    // Nothing if there is none that this release can read.
    static std::optional<RetentionState> read(const DurableStore& store);
};

// What `inquest expire` leaves for the process that writes the store: this retention applies at once.
struct Confirmation {
    std::uint64_t serial = 0;
    Seconds given_at = 0;
    Retention retention;

    Record record() const;
    static std::optional<Confirmation> read(const DurableStore& store);
};

}  // namespace inquest
