#pragma once

#include "core/query_kind.h"
#include "fleet/host_sources.h"

namespace inquest {

QueryKind findings_query(const HostSources& sources);

}  // namespace inquest
