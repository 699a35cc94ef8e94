#pragma once

#include "core/select.h"
#include "links/ledger/multicast.h"
#include "links/query/switch_counts.h"
#include "links/query/unwatched.h"

namespace inquest {

// One step of a series, or the whole range.
struct LinkPeriod {
    TimeRange range;  // From the first to the last second that the entries are about.
    Rows entries{ledger::entries()};
    ledger::Balance balance;
    std::vector<MemberCount> members;  // None without the switch's count.

    // Of its uncertainty, what may only have slipped into the step before or after. That cancels in their sum.
    std::uint64_t inner_edge_bytes = 0;

    // For how many of those seconds each agent watched. Only without a step.
    std::map<std::string, Seconds, std::less<>> watched_seconds;

    // What crossed in the period's other seconds, for which the switch has no count.
    Rows uncounted{ledger::entries()};

    std::uint64_t reverse_bytes = 0;  // That agents saw go the other way.

    std::uint64_t discards() const;
};

struct LinkReport {
    LinkWatch watch;
    std::map<Seconds, LinkPeriod> periods;  // By the step's start. Without a step there is one.
    std::vector<ledger::Segment> segments;
    Capacities capacities;
    ledger::Names rivals;          // Links that may have carried some of its pairs of sites instead.
    bool is_first_hop = true;      // For every pair.
    bool rests_on_switch = false;  // Its count has changed what some entries are charged.
    bool has_stored = false;       // Some of it is from the stored ledger.
    bool is_reduced = false;       // Some entries have no more than the Detail that was asked for.
    std::size_t most_rows = 0;     // That one step may have in a diagnosis, if that is more than its entries show.
    std::vector<Gap> gaps;
    std::vector<std::string> notes;
    std::optional<UnwatchedPairs> unwatched;  // Only without a step, and where flow records are collected.
    Rows subscribers{ledger::subscribers::dataset()};
    std::vector<DerivedField> fields;  // Of its entries' owners. Only for a query.

    // The sum of the periods that the switch counted. If it counted none, of all.
    LinkPeriod total() const;

    // Nothing without the member's capacity or the switch's count.
    std::optional<double> use_of_member(const LinkPeriod& period, std::size_t member) const;

    // Of a link with several.
    std::optional<std::size_t> fullest_member(const LinkPeriod& period) const;
    std::optional<std::size_t> full_member(const LinkPeriod& period) const;

    bool has_switch_gaps() const;

    // Of the link or of its fullest member, whichever is more.
    std::optional<double> highest_use(const LinkPeriod& period) const;
};

// With `counted`, a period in which the switch counted anything is about those seconds alone.
enum class LinkSeconds { all, counted };

// An unknown name is bad input.
const LinkConfig& link_named(const Network& network, const std::string& name);

// Reads a link's history, and has the ledger charge it.
LinkReport report_on(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step,
                     LinkSeconds seconds);

}  // namespace inquest
