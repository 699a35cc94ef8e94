#pragma once

#include "links/query/link_report.h"

namespace inquest {

// Adds the gaps and notes that say where a service's bytes could not be split among its users.
// `charged` are the ledger's entries of each slice.
void add_service_caveats(LinkReport& report, const LinkInput& input, std::span<const ledger::Slice> slices,
                         std::span<const Rows> charged);

}  // namespace inquest
