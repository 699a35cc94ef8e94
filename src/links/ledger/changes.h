#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "core/rows.h"

namespace inquest::ledger {

struct Change {
    // In the order in which they are listed.
    enum class Kind { started, grew, squeezed, fell, stopped };

    struct Side {
        double bits_per_second = 0;
        std::uint64_t retransmits = 0;
        double lost_share = 0;  // Of its packets, by retransmits or by offered less delivered.
    };

    Kind kind = Kind::started;
    std::vector<std::string> keys;
    Side before;
    Side after;
};

std::string_view name_of(Change::Kind kind);

// Compares entries that have the same keys. A change counts if it is a fifth of the row and 2% of the link's traffic.
std::vector<Change> changes_between(const Rows& before, Seconds before_seconds, const Rows& after,
                                    Seconds after_seconds);

}  // namespace inquest::ledger
