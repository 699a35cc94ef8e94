#pragma once

#include "alerting/detect/finding.h"
#include "core/config.h"
#include "core/limit.h"

namespace inquest {

// Nothing unless it blames or hurts somebody within the limit. Its sentences may name anybody, so they are written
// anew, and of the evidence only what is known to be theirs or public is kept.
std::optional<Finding> limited(const Finding& finding, const Limit& limit, const Config& config);

}  // namespace inquest
