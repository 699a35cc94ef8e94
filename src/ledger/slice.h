#pragma once

#include <optional>

#include "base/clock.h"
#include "ledger/sightings.h"
#include "model/link_data.h"
#include "model/traffic_data.h"

namespace inquest::ledger {

// The keys that rows of `services` must have here.
inline std::vector<std::string> counter_keys() {
    return {"host", "service", "user", "site"};
}

// What agents recorded in a stretch of time during which the same ones were watching.
struct Slice {
    TimeRange range;
    Names watched;
    Rows traffic{traffic::dataset(), usage_keys()};  // At least what crossed the link.
    Rows counters{services::dataset(), counter_keys()};
    Rows service_traffic{traffic::dataset(), usage_keys()};  // To every site, of the hosts that have counters.
};

}  // namespace inquest::ledger
