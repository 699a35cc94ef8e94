#pragma once

#include "core/dataset.h"

// What an agent has found, on its way to a hub: frames arrive exactly once, also after an outage.
// The one key, `body`, is a finding's record. An open finding is reported again every minute.
namespace inquest::finding_reports {

const Dataset& dataset();

}  // namespace inquest::finding_reports
