// What did not arrive, and whether this link lost it.
#pragma once

#include "links/ledger/hops.h"
#include "links/ledger/join.h"

namespace inquest::ledger {

// How late an agent's tick may be on a busy host, which moves bytes into the second before.
constexpr double kTickDelaySeconds = 0.05;

// Gives what each host has dropped to the transfers that lack it.
void excuse_hosts_drops(std::vector<Transfer>& transfers, std::span<const Slice> slices, std::size_t index);

void add_losses(Values& values, const Transfer& transfer, const Names& partly_watched);

// Bytes that are missing from one slice and early in a later one were on their way. Slices are in the order of time.
// Entries that agree on the keys of `way`, at most four, are taken to be of one way.
void cancel_slips(std::span<Rows* const> slices, const std::vector<std::string>& way);

// What was lost on a way of several links stays only if there is a sign that this one loses packets.
void place_losses(Rows& entries, const LinkConfig& link, const HopEvidence& evidence);

// Of an entry, or of a sum of them. Unknown unless the fate of some bytes is known.
std::optional<std::uint64_t> lost_bytes(std::span<const std::uint64_t> values);
std::optional<double> lost_share(std::span<const std::uint64_t> values);

Values sum_of(const Rows& entries);

}  // namespace inquest::ledger
