// A link's ledger as a series of rates, for those who judge it.
#pragma once

#include "core/query_kind.h"
#include "links/ledger/ledger.h"
#include "links/query/link_watch.h"

namespace inquest {

using ledger::kFullLink;

// What a service's own connections say of whether it wanted more.
struct Demand {
    double offered = 0;
    bool is_held_back = false;  // Its data waited while the link lost or queued it, or it lost bytes in a full class.
    bool loses = false;
    bool is_content = false;  // Its data neither waited nor queued, and all of it arrived.
};

struct LinkLoad {
    TimeRange range;
    Seconds seconds = 0;  // That were counted.
    bool agents_missing = false;

    // All in bits a second. The total is the switch's if there is one, else the agents'.
    double total = 0;
    std::optional<double> capacity;
    std::optional<double> unexplained;
    double uncertainty = 0;
    std::map<std::string, double> services;
    std::map<std::string, double> users;    // Without what they move through a service.
    std::map<std::string, Demand> demands;  // By service.

    // By DSCP: the bytes that are missing, less those that are early, and the bytes whose fate is known.
    std::map<std::string, std::pair<double, double>> losses;
    bool is_strained = false;  // A class is full, a round trip has risen, or the switch discards.

    // Of the link or of its fullest member. A flow stays on one member, however much room the others have.
    std::optional<double> highest_use;
    std::optional<std::size_t> full_member;

    bool is_full() const { return highest_use >= kFullLink; }
};

// Steps of which nothing is known are left out.
std::vector<LinkLoad> link_loads(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step);

}  // namespace inquest
