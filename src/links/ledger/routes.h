#pragma once

#include "links/model/settings.h"

namespace inquest::ledger {

// Where a link lies on the way of one pair of sites.
struct Route {
    // Links that carry the pair beside this one, or in an unknown order. No agent sees which a packet takes.
    std::vector<std::string> rivals;
    bool is_first = true;
    bool is_last = true;
};

Route route_of(const SitePair& pair, const LinkConfig& link, const Network& network);

}  // namespace inquest::ledger
