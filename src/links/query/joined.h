#pragma once

#include "links/ledger/ledger.h"

namespace inquest {

// What the agents' rows say of a link in one interval, before the switch's count is brought in. Intervals add up.
struct Joined {
    TimeRange range;
    Rows entries{ledger::entries()};
    bool is_reduced = false;    // To a Detail.
    std::size_t most_rows = 0;  // That one of its parts has for a diagnosis.

    // Plain sums of what the near end sent and the far end received, with framing.
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
    std::uint64_t reverse_bytes = 0;
    std::uint64_t clock_doubt_us = 0;  // By which a host's traffic may be on the wrong side of an edge.

    ledger::Names groups;  // Of multicast, which is charged apart.
    std::uint64_t feed_rows = 0;
    ledger::Names silent_senders;  // Hosts that sent while their agents did not watch.
    ledger::Names site_labels;     // In services' counters.

    // Each is the host, the host at the other end, the protocol and the port, on lines of their own. A use has its
    // service on a line before them.
    ledger::Names service_uses;
    ledger::Names split_transfers;
    bool has_relays = false;

    void add(Joined more);
};

}  // namespace inquest
