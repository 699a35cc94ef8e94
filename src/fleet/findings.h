#pragma once

#include "alerting/detect/finding.h"
#include "core/query_kind.h"
#include "fleet/host_sources.h"

namespace inquest {

// Adds to a finding's `about` what those whom it blames or hurts have in these fields, such as `team`.
using OwnerLookUp = void (*)(Finding& finding, const std::vector<std::string>& fields, const History& history,
                             const Config& config);

QueryKind findings_query(const HostSources& sources, OwnerLookUp look_up);

}  // namespace inquest
