#pragma once

#include "alerting/detect/finding.h"
#include "core/config.h"

namespace inquest {

// Adds "grew" to the evidence: the users whose rate on a link was higher in `during` than in the minute before.
void add_growing_users(Finding& finding, const History& history, const Config& config, const std::string& link,
                       TimeRange during, Seconds now);

}  // namespace inquest
