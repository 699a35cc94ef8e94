#pragma once

#include <vector>

#include "links/flows/flow_record.h"

namespace inquest::flows {

// Adds a record for each sampled IP packet of an sFlow v5 datagram. Damage is bad input.
void decode_sflow(std::string_view datagram, std::int64_t arrived_ns, std::vector<FlowRecord>& records);

}  // namespace inquest::flows
