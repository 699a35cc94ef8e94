#pragma once

#include "links/ledger/ledger.h"

namespace inquest::ledger {

// What is known of a link in one slice, apart from its entries.
struct HopEvidence {
    std::optional<std::uint64_t> switch_bytes;
    std::uint64_t edge_bytes = 0;  // By which that count may be off.
    std::optional<double> capacity_bytes;
    bool is_first = false;  // For every pair that it carries.
    std::uint64_t discards = 0;
};

// Takes the `repeated_bytes` off their rows if that brings the sum nearer to the switch's count. They stay in doubt
// only without that count.
void settle_repeats(Rows& entries, const LinkConfig& link, const HopEvidence& evidence);

// Agents see what was lost, but not where. This charges the link for it, if the evidence says that it got this far.
void add_later_losses(Rows& entries, const LinkConfig& link, const HopEvidence& evidence);

}  // namespace inquest::ledger
