#pragma once

#include <string>

#include "core/dataset.h"

// What a switch counted on the interfaces that links name, as frames: IP bytes plus each packet's framing.
//
// The host is whoever polled. Two pollers store the same bytes twice, so a query takes each interval from one of them.
// A counter's advance is spread evenly between two observed changes, and reaches the store only after the second one.
// A poller has a row (with `seconds` 1) and coverage for each second that it knows in full, and for no other.
namespace inquest::switches {

constexpr std::string_view kIn = "in";
constexpr std::string_view kOut = "out";

// `interface` is the name as the link's configuration spells it.
enum Key { name, interface, direction, key_count };
enum Value {
    bytes,
    packets,
    bytes_without_packets,  // Those of `bytes` for which the switch gave no count of packets.
    discards,
    seconds,
    edge_bytes,       // A maximum: how many bytes may be on the wrong side of a range that begins or ends here.
    bits_per_second,  // A maximum: the speed that the switch states, or 0.
    if_index,         // A maximum: the number by which flow records know the interface, or 0.
    peak_bytes,       // A maximum: those of the busiest second, or 0.
    value_count
};

const Dataset& dataset();

// The source of an interface's coverage: "switch:NAME/INTERFACE".
std::string source(std::string_view switch_name, std::string_view interface_name);

}  // namespace inquest::switches

// What switches' flow records say, as IP bytes of the sampled packets: not multiplied by the `rate`.
//
// The host is whoever collected. One packet may be here several times: from two hosts, switches or formats, or
// `observed` both "in" and "out". `rate` is empty if the exporter had not said it. `input` and `output` are ifIndex.
// `square_bytes` is the sum of the packets' squared sizes, which gives the sampling error.
namespace inquest::flows {

constexpr std::string_view kSource = "flows";

enum Value { bytes, packets, square_bytes, value_count };

const Dataset& dataset();

}  // namespace inquest::flows

// The sampling `rate` that a `switch` announced in the options of a `format`. Measure: announcements.
namespace inquest::sampling_rates {

const Dataset& dataset();

}  // namespace inquest::sampling_rates

// Payload that a service says it moved for its end users, on the host where it runs.
//
// `user` is the service's own text for the end user. `site` is the remote site, unknown without a label for it.
// `estimated_bytes` are those of `bytes` whose second is a guess: a logged transfer spread over its duration.
// Every agent tries each service, so a problem in its coverage matters only on a host where the service moves bytes.
namespace inquest::services {

enum Key { service, user, site, key_count };
enum Value { bytes, estimated_bytes, value_count };

const Dataset& dataset();

// The source of a service's coverage: "service:NAME".
std::string source(std::string_view service_name);

}  // namespace inquest::services
