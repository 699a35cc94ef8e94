#pragma once

#include "links/ledger/ledger.h"
#include "links/query/switch_counts.h"

namespace inquest {

// One step of a series, or the whole range.
struct LinkPeriod {
    TimeRange range;  // From the first to the last second that the entries are about.
    Rows entries{ledger::entries()};
    ledger::Balance balance;
    std::vector<MemberCount> members;  // None without the switch's count.

    // Of its uncertainty, what may only have slipped into the step before or after. That cancels in their sum.
    std::uint64_t inner_edge_bytes = 0;

    // What crossed in the period's other seconds, for which the switch has no count.
    Rows uncounted{ledger::entries()};
};

struct LinkReport {
    LinkWatch watch;
    std::map<Seconds, LinkPeriod> periods;  // By the step's start. Without a step there is one.
    Capacities capacities;
    std::vector<Gap> gaps;
    std::vector<std::string> notes;

    // The sum of the periods that the switch counted. If it counted none, of all.
    LinkPeriod total() const;
};

// With `counted`, a period in which the switch counted anything is about those seconds alone.
enum class LinkSeconds { all, counted };

// An unknown name is bad input.
const LinkConfig& link_named(const Network& network, const std::string& name);

// Reads a link's history, and has the ledger charge it.
LinkReport report_on(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step,
                     LinkSeconds seconds);

}  // namespace inquest
