// Who is charged for the bytes that crossed a link. docs/method/links.md gives the rules.
#pragma once

#include <array>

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
constexpr std::string_view kRelay = "relay";
constexpr std::string_view kPublisher = "publisher";
constexpr std::string_view kUnwatched = "unwatched";
constexpr std::string_view kNoOwner = "no-owner";
}  // namespace basis

// Bytes are IP bytes.
enum Value {
    bytes,
    offered_bytes,
    estimated_bytes,
    retransmits,
    packets,
    doubtful_bytes,     // By how many the link may have carried more or fewer than `bytes`.
    sure_bytes,         // Those of `bytes` that crossed this link, and are this owner's.
    unconfirmed_bytes,  // Others of them that are this owner's, but may have been lost on the way.
    unrouted_bytes,     // Others of them that may have taken another link.
    beyond_bytes,       // Not among `bytes`: lost, but perhaps only at a later hop.
    beyond_packets,
    repeated_bytes,  // Of `bytes`: perhaps also in another row, which NAT hides.
    judged_bytes,    // Of `offered_bytes`: it is known whether they arrived.
    missing_bytes,   // Of those: they did not arrive within their slice.
    early_bytes,     // Of `bytes`: they were sent before their slice, where they are missing.
    far_bytes,       // Of `judged_bytes`: they had other links to cross too.
    waiting_ms,      // These are as in `traffic`. The peak is the sender's, or else the receiver's.
    peak,
    rtt_us,
    rtt_samples,
    queue_us,
    value_count
};

using Values = std::array<std::uint64_t, value_count>;

// Parts in proportion to the weights. Each has the whole's round trip.
std::vector<Values> divided(const Values& whole, const std::vector<std::uint64_t>& weights);

// A link counts as full from this share of its capacity on.
constexpr double kFullLink = 0.85;

// Less than this share of a link's bytes is not worth a remark, even where it exceeds the uncertainty.
constexpr double kNegligibleShare = 0.01;

// The shape of a ledger's entries. Stored ones go by position, so a change needs a new kJoinRevision.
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
    std::uint64_t unrouted_bytes = 0;

    void add(const Rows& charged, const LinkConfig& link);
    void add(const Balance& other);

    std::optional<std::int64_t> unexplained_bytes() const;

    // False if more than a trifle of the rows may have taken another link.
    bool is_routed() const;

    // 0 to 1: the smaller of the rows and the switch's count, as a share of the larger. Unknown without either.
    std::optional<double> explained_share() const;
    // The share of a capacity, in bits a second, that was used.
    std::optional<double> use_of(std::optional<double> capacity) const;

    // Of frames: by the switch if there is one, else by the agents.
    std::optional<double> bits_per_second() const;
};

}  // namespace inquest::ledger
