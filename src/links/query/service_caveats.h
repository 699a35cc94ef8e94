#pragma once

#include "links/query/joined.h"
#include "links/query/link_report.h"

namespace inquest {

// Notes in `joined` what `add_service_caveats` needs to know of its slice.
void note_services(Joined& joined, const ledger::Slice& slice, const ledger::Places& places, const Network& network);

// Adds the gaps and notes that say where a service's bytes could not be split among its users.
void add_service_caveats(LinkReport& report, const LinkInput& input, std::span<const Joined> slices);

}  // namespace inquest
