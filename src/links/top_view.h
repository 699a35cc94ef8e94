#pragma once

#include "module/live_view.h"

namespace inquest {

// One view for each of a hub's links, before the other views.
void add_link_views(std::vector<LiveView>& views, const Answers* hub);

}  // namespace inquest
