// Times in which a link's counters stood still while agents saw bytes cross it.
#pragma once

#include "links/query/link_watch.h"

namespace inquest {

struct Standstills {
    std::vector<Gap> gaps;

    // Who counted the link, without those times. If the counters never moved, the times stay in, so that the sum
    // shows the disagreement: the traffic may as well have taken another route.
    ledger::TimesByHost pollers;
};

Standstills find_standstills(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch);

}  // namespace inquest
