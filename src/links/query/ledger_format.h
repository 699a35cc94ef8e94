// An interval of a link's ledger as a Summary. docs/reference/formats.md describes it.
#pragma once

#include <optional>
#include <string>

#include "core/history.h"
#include "links/query/detail.h"
#include "links/query/joined.h"
#include "links/query/stamps.h"

namespace inquest {

struct LedgerHead {
    TimeRange range;
    std::uint64_t settings_stamp = 0;
    std::uint64_t data_stamp = 0;
    Dependence dependence;
    bool has_every_key = false;    // It has so few entries that they are kept whole.
    std::uint64_t fleet_rows = 0;  // That a store reads to join it afresh.
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;

    // Nothing if it is damaged, or of another release.
    static std::optional<LedgerHead> of(const Summary& summary);
};

std::string ledger_series(const LinkConfig& link);

// What the part `full` keeps. Flow records are compared with the entries peer by peer.
Detail stored_detail(const Network& network);

// The head's range, sums and `has_every_key` are taken from `joined`.
Summary summary_of(const LinkConfig& link, Seconds unit, LedgerHead head, const Joined& joined, const Detail& full);

// With the entries of its last part that has any. Damage is bad input.
Joined joined_from(const Summary& summary);

}  // namespace inquest
