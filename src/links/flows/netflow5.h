#pragma once

#include <vector>

#include "links/flows/flow_record.h"

namespace inquest::flows {

// Adds the records of a NetFlow v5 datagram. Damage is bad input.
void decode_netflow5(std::string_view datagram, std::int64_t arrived_ns, std::vector<FlowRecord>& records);

}  // namespace inquest::flows
