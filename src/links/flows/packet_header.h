// The first bytes of a sampled packet.
#pragma once

#include <string_view>

#include "links/flows/flow_record.h"

namespace inquest::flows {

// Each fills in the addresses, protocol, ports, bytes and packets. False if the header does not show an IP packet.
// `length` is that of the whole packet, from the header's first byte on.
bool read_ethernet_header(std::string_view header, std::uint64_t length, FlowRecord& record);
bool read_ip_header(std::string_view header, std::uint64_t length, FlowRecord& record);

bool has_ports(std::uint8_t protocol);

}  // namespace inquest::flows
