#pragma once

#include "core/address_data.h"
#include "core/dataset.h"

// IP bytes of wire-size packets as one host saw them. Rows whose site is not on the host add up to its uplinks' totals.
//
// `local` and `peer` are the socket's addresses. `wire_peer` is empty unless NAT or a tunnel gives the peer another
// address on the wire. `site` is that of the address on the wire, and `local_site` the host's.
// `port` is the server's. `opened` is "yes" if this end connected (UDP: sent first), "no", or unknown.
// (unattributed) rows have the addresses on the wire and the protocol, but no uid, port or `opened`.
// A multicast group is the `peer`, and its publisher a subscriber's `wire_peer`. One subscriber has what crossed the
// uplink, and the others' copies are (on host).
// Sent bytes leave out what the host's own qdisc dropped, where the owner of the drop is known.
namespace inquest::traffic {

constexpr std::string_view kSource = "traffic";

// Sites that no configuration names. The first two never reach an uplink.
constexpr std::string_view kLoopbackSite = "(loopback)";
constexpr std::string_view kOnHostSite = "(on host)";
constexpr std::string_view kNoSite = "(no site)";

constexpr bool stays_on_host(std::string_view site) {
    return site == kLoopbackSite || site == kOnHostSite;
}

enum Key {
    user,
    uid,
    program,
    job,
    cgroup,
    site,
    local_site,
    local,
    peer,
    protocol,
    port,
    opened,
    wire_peer,
    dscp,
    key_count
};
enum Value {
    sent_bytes,
    received_bytes,
    sent_packets,
    received_packets,
    dropped_bytes,
    retransmits,
    sent_peak,  // Maxima, by peak_level(). An owner's busiest row for a site has the peak of all its rows for that
                // site.
    received_peak,
    rtt_us,  // The sum of `rtt_samples`. Each is the least round trip of a row in one second.
    rtt_samples,
    queue_us,        // Of `rtt_us`: what lay well above the connection's own least.
    waiting_ms,      // For which TCP had data that the network, and not the receiver, kept it from sending.
    missed_packets,  // Of a group's received packets: the subscriber's socket had no room for them.
    value_count
};

const Dataset& dataset();

}  // namespace inquest::traffic

// The totals of each uplink, by `interface`. Its measures begin with the first five of `traffic`.
namespace inquest::interfaces {

// They reached the device, which dropped them before anything else saw them.
constexpr std::size_t missed_packets = 5;

const Dataset& dataset();

}  // namespace inquest::interfaces

// The seconds in which a `source` started or stopped. Its coverage has them, though it saw only a part.
namespace inquest::partial_seconds {

const Dataset& dataset();

}  // namespace inquest::partial_seconds

// The `seconds` in which a host was still a member of a multicast `group` that it had received, and got nothing of it.
namespace inquest::silent_groups {

const Dataset& dataset();

}  // namespace inquest::silent_groups
