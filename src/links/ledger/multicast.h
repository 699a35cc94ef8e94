// A feed is what one source sends to one multicast group. It crosses a link once, however many subscribe to it.
#pragma once

#include "links/ledger/ledger.h"

namespace inquest::ledger {

namespace subscribers {

// `missed_bytes` are unknown if `known_bytes` is 0.
enum Value { received_bytes, missed_bytes, known_bytes, silent_seconds };

// By group, publisher, host, user, uid, program and job. Computed, never stored.
const Dataset& dataset();

}  // namespace subscribers

struct Feeds {
    std::vector<Rows> entries;  // For each step.
    Rows subscribers{subscribers::dataset()};
};

// `steps` follow each other, and have all traffic of the groups. The first and the last only tell who was subscribed.
Feeds charge_feeds(const LinkConfig& link, std::span<const Slice> steps, const Places& places, const Network& network);

}  // namespace inquest::ledger
