// An hour of a link in five-minute slots. A hub stores it as a Summary, which outlasts the minutes that it was made of.
// docs/reference/formats.md describes it.
#pragma once

#include <array>
#include <optional>

#include "links/query/link_report.h"

namespace inquest::usage {

constexpr Seconds kSlot = 5 * kMinute;
constexpr std::size_t kSlots = kHour / kSlot;

// The key that is "yes" for bytes of seconds that the switch counted.
constexpr std::string_view kCounted = "counted";

// IP bytes in each slot, by owner. It has what rules for teams read, and no team, so that those apply at query time.
const Dataset& owners();

struct Slot {
    ledger::Balance balance;
    Seconds watched_seconds = 0;        // By any agent.
    std::uint64_t unwatched_bytes = 0;  // Of the unexplained ones: they crossed while none was.
    std::uint64_t lost_bytes = 0;
};

struct Hour {
    Seconds start = 0;
    bool is_coarse = false;  // History had no minutes, so the first slot has all of it.
    std::uint64_t stamp = 0;
    std::optional<double> capacity;
    std::array<Slot, kSlots> slots;
    std::string packed_owners;  // Empty if there are none, or if they were not asked for.
    std::array<bool, kSlots> is_cut{};

    // Empties the slots that start outside the range.
    void cut_to(TimeRange range);

    // By these keys of owners().
    Rows owners_by(const std::vector<std::string>& keys) const;

    Summary summary(const LinkConfig& link) const;

    // Nothing if it is damaged, or of another release.
    static std::optional<Hour> of(Summary summary);
};

// A coarse hour has a series of its own, so that it never replaces slots that cannot be made again.
std::string series_name(const LinkConfig& link, bool is_coarse);

// Whether the switch and each job have the same bytes in both, to within what two joins of the same rows differ by.
bool have_same_sums(const Hour& one, const Hour& other);

}  // namespace inquest::usage
