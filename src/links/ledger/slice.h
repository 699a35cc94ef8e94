#pragma once

#include <optional>

#include "base/clock.h"
#include "links/ledger/sightings.h"
#include "links/model/datasets.h"
#include "traffic/model/datasets.h"

namespace inquest::ledger {

// The keys that rows of `services` must have here.
inline std::vector<std::string> counter_keys() {
    return {"host", "service", "user", "site"};
}

// What a host dropped out of sight of the rows.
struct HostDrops {
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_packets = 0;
};

// What agents recorded in an interval during which the same ones were watching.
struct Slice {
    TimeRange range;
    Names watched;
    Names partly_watched;  // Their agents started or stopped in it, so what they missed was not lost.
    Rows traffic{traffic::dataset(), usage_keys()};  // At least what crossed the link.
    Rows counters{services::dataset(), counter_keys()};
    Rows service_traffic{traffic::dataset(), usage_keys()};  // To every site, of the hosts that have counters.
    Rows relay_traffic{traffic::dataset(), usage_keys()};    // To every site, of the hosts whose relays used the link.
    Rows client_traffic{traffic::dataset(), usage_keys()};   // Of any host, with those relays.
    std::map<std::string, HostDrops, std::less<>> drops;
    std::set<std::pair<std::string, std::string>> silent_groups;  // By host and group.
};

}  // namespace inquest::ledger
