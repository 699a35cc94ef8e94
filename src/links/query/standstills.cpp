#include "links/query/standstills.h"

#include <algorithm>
#include <numeric>

#include "links/model/datasets.h"
#include "links/query/link_report.h"
#include "links/query/switch_counts.h"

namespace inquest {
namespace {

// A cached counter may put a burst this far from where agents saw it.
constexpr Seconds kMisplacedTime = 10;

// Less may be a few packets that took another way.
constexpr std::uint64_t kContradictingBytes = 100'000;

// Each costs a report of its own, so only the longest are checked.
constexpr std::size_t kMaxStandstills = 4;
constexpr Seconds kMaxStandstillSteps = 1000;

struct Motion {
    ledger::TimeSet still;
    ledger::TimeSet moving;
    Seconds step = 1;
    std::map<Seconds, std::uint64_t> bytes;  // By the start of the step.

    std::uint64_t bytes_in(TimeRange range) const {
        return std::accumulate(bytes.lower_bound(range.since), bytes.lower_bound(range.until), std::uint64_t{0},
                               [](std::uint64_t sum, const auto& each) { return sum + each.second; });
    }
};

Motion motion_of(const History& history, const LinkConfig& link, const LinkWatch& watch) {
    const TimeRange range{watch.range.since - kMisplacedTime, watch.range.until + kMisplacedTime};
    const Seconds finest = range.length() / kMaxStandstillSteps;
    const Seconds step = std::max(watch.unit, finest <= 1 ? 1 : finest <= kMinute ? kMinute : kHour);
    Motion motion;
    for (const auto& member : link.members) {
        const auto found =
            history.scan({.dataset = &switches::dataset(),
                          .range = range,
                          .where = {{"switch", {member.switch_name}},
                                    {"interface", {member.interface}},
                                    {"direction", {std::string(member.outbound ? switches::kOut : switches::kIn)}}},
                          .step = step});
        motion.step = std::max(motion.step, found.step);
        for (const auto& [start, rows] : found.steps) {
            motion.bytes[start] += rows.total(switches::bytes);
            if (!rows.empty()) {
                (rows.total(switches::bytes) > 0 ? motion.moving : motion.still).add({start, start + found.step});
            }
        }
    }
    return motion;
}

ledger::Balance seen_by_agents(const LinkInput& input, const LinkConfig& link, TimeRange range) {
    return report_on(input.with(Detail::of_users()), link, range, 0, LinkSeconds::all).total().balance;
}

// Counters that catch up put what they missed into their next refresh. On a link with room, that is within its speed.
Seconds end_of_catching_up(const LinkInput& input, const LinkConfig& link, const Motion& motion, Seconds still_until,
                           std::uint64_t missed_bytes) {
    const TimeRange next{still_until, still_until + round_up(kMisplacedTime, motion.step)};
    const auto counted = motion.bytes_in(next);
    if (counted <= missed_bytes / 2) {
        return still_until;
    }
    const auto seen = seen_by_agents(input, link, next);
    return counted > seen.attributed_bytes + seen.framing_bytes + missed_bytes / 2 ? next.until : still_until;
}

ledger::TimeSet without(const ledger::TimeSet& times, const ledger::TimeSet& others, TimeRange range) {
    ledger::TimeSet rest;
    for (const auto run : times.within(range)) {
        std::ranges::for_each(others.holes(run), [&](TimeRange part) { rest.add(part); });
    }
    return rest;
}

}  // namespace

Standstills find_standstills(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch) {
    Standstills found{.pollers = pollers_of(watch, link)};
    if (found.pollers.empty()) {
        return found;
    }
    const auto motion = motion_of(input.history, link, watch);
    auto runs = without(motion.still, motion.moving, watch.range).within(watch.range);
    std::ranges::stable_sort(runs, std::greater{}, &TimeRange::length);
    runs.resize(std::min(runs.size(), kMaxStandstills));

    ledger::TimeSet contradicted;
    for (const auto run : runs) {
        const auto margin_at = [&](Seconds time) {
            const bool is_quiet = motion.moving.seconds_in({time - kMisplacedTime, time + kMisplacedTime}) == 0;
            return is_quiet ? 0 : round_up(kMisplacedTime, watch.unit);
        };
        const TimeRange inner{run.since + margin_at(run.since), run.until - margin_at(run.until)};
        const auto seen = inner.since < inner.until ? seen_by_agents(input, link, inner) : ledger::Balance{};
        if (seen.attributed_bytes > seen.uncertainty_bytes + kContradictingBytes) {
            contradicted.add({run.since, end_of_catching_up(input, link, motion, run.until, seen.attributed_bytes)});
        }
    }
    const auto& member = link.members.front();
    for (const auto run : contradicted.within(watch.range)) {
        found.gaps.push_back(
            {"", switches::source(member.switch_name, member.interface), run,
             "the counters stood still while agents saw traffic: they are stuck, or it took another route"});
    }
    if (!found.gaps.empty() && motion.moving.seconds_in(watch.range) > 0) {
        for (auto& [host, times] : found.pollers) {
            times = without(times, contradicted, watch.range);
        }
    }
    return found;
}

}  // namespace inquest
