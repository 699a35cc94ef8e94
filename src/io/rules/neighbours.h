#pragma once

#include "alerting/detect/finding.h"
#include "core/config.h"

namespace inquest {

// Adds "neighbours" to the evidence: the tenants whose load on a server was higher in `during` than in the minute
// before, among the hosts that `hosts` lets in.
void add_neighbours(Finding& finding, const History& history, const Config& config, const std::string& server,
                    TimeRange during, const std::vector<Condition>& hosts = {});

}  // namespace inquest
