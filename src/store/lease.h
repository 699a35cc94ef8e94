#pragma once

#include <atomic>
#include <string>

#include "core/history.h"

namespace inquest {

// Chooses one of the hubs that share a store, for work that must be done once: of those that have renewed lately,
// the one that has done so for longest. The hubs' clocks must agree to within a few seconds.
class Lease {
public:
    static constexpr Seconds kRenewEvery = 2;
    static constexpr Seconds kLapsesAfter = 20;

    // A hub that starts again under its name replaces its former self at once.
    Lease(Store& store, std::string name) : store_(store), name_(std::move(name)) {}

    // From one thread. Throws if the store does.
    void renew(std::int64_t now_ns);

    // Lets the next hub take over at once.
    void release(std::int64_t now_ns);

    // From any thread. It ends well before another hub would take over.
    bool is_held(std::int64_t now_ns) const { return now_ns < held_until_ns_; }

private:
    void note(std::int64_t now_ns, Seconds lasts);

    Store& store_;
    std::string name_;
    std::int64_t joined_ns_ = 0;
    std::int64_t renewed_ns_ = 0;
    bool was_senior_ = false;
    std::atomic<std::int64_t> held_until_ns_ = 0;
};

}  // namespace inquest
