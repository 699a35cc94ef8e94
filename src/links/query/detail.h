// How much of a link's entries a question needs. Most need few keys, and a busy link has a row for every flow.
#pragma once

#include "core/query.h"
#include "links/ledger/places.h"

namespace inquest {

// Every entry keeps its user, site, service, basis, DSCP and class. One that is no person's also keeps its owner's
// keys.
struct Detail {
    ledger::Names keys;        // Kept besides those.
    bool tells_peers = false;  // Each owner keeps its heaviest peer, and has the rest as (other).

    static Detail of_users() { return {}; }
    static Detail of_owners();  // Enough for a diagnosis.
    static Detail of_flows();
    static Detail of(const Query& query);

    bool is_within(const Detail& other) const;
};

// The same totals, with the other keys unknown.
Rows reduced(const Rows& entries, const Detail& detail);

}  // namespace inquest
