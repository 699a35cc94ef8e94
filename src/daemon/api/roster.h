#pragma once

#include <map>
#include <mutex>

#include "base/instant.h"
#include "core/agents.h"
#include "store/durable_store.h"

namespace inquest {

// Which sender has which name, and when each was last heard. Safe to call from several threads.
//
// A new sender under a name that is in use may be the same host after a reboot, or a second host. Only time tells: it
// waits until the other has been silent for a while, and gets the name, or is heard again, and then it gets NAME#2.
class Roster {
public:
    explicit Roster(DurableStore& store) : store_(store) {}

    // Notes a report whose `host` is yet to be chosen, and returns that name. Nothing while the sender must wait.
    // `counted` is the last interval in its batch of format 1: one host does not count a second twice.
    std::optional<std::string> admit(AgentReport report, const Instant& now, TimeRange counted = {});

    bool is_live(const std::string& host, const Instant& now);

    // NAME, NAME#2 and so on, as far as they have been given out.
    std::vector<std::string> names_like(const std::string& name, const Instant& now);

    // Stores the reports that have come since the last call.
    void store_reports();

private:
    struct Seat {
        AgentReport report;
        std::int64_t heard_ns = 0;  // Since this machine's boot.
        bool is_stored = true;
        Seconds counted_until = 0;
    };

    std::optional<Seat> seat_of(const std::string& host, const Instant& now);
    std::optional<std::string> choose_name(const AgentReport& report, const Instant& now, TimeRange counted);
    std::int64_t waiting_since_ns(const AgentReport& report, const Instant& now);

    DurableStore& store_;
    std::mutex mutex_;
    std::map<std::string, Seat> seats_;
    std::map<std::pair<std::string, std::string>, std::int64_t> newcomers_;  // By name and sender.
};

}  // namespace inquest
