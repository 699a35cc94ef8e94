// Who is charged for the bytes that crossed a link. docs/method/links.md gives the rules.
#pragma once

#include "links/ledger/slice.h"

namespace inquest::ledger {

// The rule that charged a row.
namespace basis {
constexpr std::string_view kNfs = "nfs";
constexpr std::string_view kEndUser = "end-user";
constexpr std::string_view kService = "service";
constexpr std::string_view kInitiator = "initiator";
constexpr std::string_view kServer = "server";
constexpr std::string_view kSender = "sender";
constexpr std::string_view kReceiver = "receiver";
constexpr std::string_view kNoOwner = "no-owner";
}  // namespace basis

// Bytes are IP bytes. `doubtful_bytes` says by how many the link may have carried more or fewer than `bytes`.
enum Value { bytes, offered_bytes, estimated_bytes, retransmits, packets, doubtful_bytes, value_count };

// The shape of a ledger's entries. They are computed, never stored.
const Dataset& entries();

// The entries of each slice. Slices are in the order of time; a service's counters reach into those nearby.
std::vector<Rows> charge(const LinkConfig& link, std::span<const Slice> slices, const Places& places,
                         const Network& network);

// A link's sum: switch = attributed + framing + unexplained.
struct Balance {
    Seconds seconds = 0;
    std::optional<std::uint64_t> switch_bytes;
    std::uint64_t attributed_bytes = 0;
    std::uint64_t framing_bytes = 0;
    std::uint64_t uncertainty_bytes = 0;

    void add(const Rows& charged, const LinkConfig& link);
    void add(const Balance& other);

    std::optional<std::int64_t> unexplained_bytes() const;

    // 0 to 1. Unknown without a switch, or if it counted nothing.
    std::optional<double> explained_share() const;
    // The share of a capacity, in bits a second, that was used.
    std::optional<double> use_of(std::optional<double> capacity) const;

    // Of frames: by the switch if there is one, else by the agents.
    std::optional<double> bits_per_second() const;
};

}  // namespace inquest::ledger
