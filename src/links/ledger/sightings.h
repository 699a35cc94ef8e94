#pragma once

#include "links/ledger/places.h"
#include "links/model/settings.h"

namespace inquest::ledger {

// A row of `traffic`, with its peer as on the wire and its sites by today's configuration. The texts point into the
// rows and the configuration.
struct Usage {
    std::string_view host, user, uid, program, job;
    std::string_view site, local_site, local, peer, protocol, port, opened, dscp;
    std::span<const std::uint64_t> values;
    const ServiceConfig* service = nullptr;  // The first whose rule matches.

    bool has_owner() const { return !user.empty() && !user.starts_with('('); }
};

// The user of what began on a host without an agent, or whose agent was silent.
constexpr std::string_view kUnwatched = "(unwatched)";

// The keys that rows of `traffic` must have here, in this order.
const std::vector<std::string>& usage_keys();

// With its peer and its sites as they were recorded.
Usage usage_of(const Rows& traffic, std::size_t row, const Network& network);

Usage usage_at(const Rows& traffic, std::size_t row, const Places& places, const Network& network);

// Whether the row's packets were multicast on the wire.
bool is_multicast(const Rows& traffic, std::size_t row);

// What the far end of a sighting is.
enum class Far {
    agent,     // An address of a host that has an agent.
    stranger,  // Any other address.
    dropped,
};

// What one end saw of bytes that went in the link's direction.
struct Sighting {
    Usage usage;
    bool sent = false;
    std::uint64_t bytes = 0;
    std::uint64_t packets = 0;
    std::uint64_t retransmits = 0;

    // Its own, as the far end sees them. Behind NAT, they are the gateway's.
    std::string_view address;
    std::string_view near_host;

    Far far = Far::stranger;
    std::string_view far_host;  // The far end's address, unless it has an agent.
    bool far_watched = false;   // The far end's agent ran all the time, so what it did not see did not arrive.

    std::uint64_t repeated_bytes = 0;  // Of `bytes`: perhaps forwarded for hosts that count for themselves.
};

// Of unicast, in the `order` of the rows. `watched` are the hosts whose agents vouch for all the time that `traffic` is
// about.
std::vector<Sighting> sightings_of(const Rows& traffic, std::span<const std::uint32_t> order, const SitePair& pair,
                                   const Places& places, const Names& watched, const Network& network);

}  // namespace inquest::ledger
