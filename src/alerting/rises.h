// Whose load rose when a trouble began.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace inquest {

using NamePair = std::pair<std::string, std::string>;
using Rates = std::map<NamePair, double>;

struct Rise {
    NamePair who;
    double before = 0;
    double during = 0;
    double share = 0;  // Of everybody's load.
};

// The minute to compare with. The cause may have begun a moment before its effect.
TimeRange just_before(TimeRange during);

// The largest first.
std::vector<Rise> rises_between(Rates before, const Rates& during);

}  // namespace inquest
