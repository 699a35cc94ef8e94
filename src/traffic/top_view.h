#pragma once

#include "module/live_view.h"

namespace inquest {

LiveView traffic_view(bool many_hosts);

}  // namespace inquest
