#pragma once

#include "links/ledger/sightings.h"

namespace inquest::ledger {

// Bytes counted once, with the ends that saw them. One of the two may be missing.
struct Transfer {
    const Sighting* sender = nullptr;
    const Sighting* receiver = nullptr;
    std::uint64_t bytes = 0;  // Delivered.
    std::uint64_t packets = 0;
    std::uint64_t offered_bytes = 0;
    std::uint64_t retransmits = 0;
    std::uint64_t doubtful_bytes = 0;     // How far `bytes` may be off.
    std::uint64_t unconfirmed_bytes = 0;  // Of `bytes`: sent, with no sign that they arrived.
    std::uint64_t disputed_bytes = 0;     // Of `bytes`: perhaps not this sender's.
    std::uint64_t repeated_bytes = 0;     // Of `bytes`: perhaps also counted as another transfer.
    std::uint64_t excused_bytes = 0;      // Of those that did not arrive: one of the two hosts dropped them.
    bool sender_is_guessed = false;       // The receiver cannot tell this sender's bytes from another's.
};

// Pairs what senders saw with what receivers saw, for one pair of sites.
//
// Every received byte is delivered. A sent byte that no receiver saw was lost if the receiver was watched; if not, it
// is taken as delivered, less what TCP sent again.
std::vector<Transfer> join_ends(std::span<const Sighting> sightings);

}  // namespace inquest::ledger
