#include "links/query/switch_counts.h"

#include <algorithm>
#include <numeric>

#include "links/model/datasets.h"

namespace inquest {
namespace {

// A switch's counter may be cached for 10 s, and a second is stored only once a later change has been seen.
constexpr Seconds kSwitchCacheTime = 15;
constexpr Seconds kSlowestSwitchRefresh = 10 * kMinute;

ledger::TimesByHost pollers_of_member(const LinkWatch& watch, const LinkMember& member) {
    const auto source = switches::source(member.switch_name, member.interface);
    ledger::TimesByHost pollers;
    for (const auto& interval : watch.coverage) {
        if (interval.source == source && interval.problem.empty()) {
            pollers[interval.host].add(interval.range);
        }
    }
    return pollers;
}

void add_member_gaps(std::vector<Gap>& gaps, const LinkWatch& watch, const LinkMember& member,
                     const SwitchConfig& device, Seconds now) {
    ledger::TimeSet counted;
    for (const auto& [host, times] : pollers_of_member(watch, member)) {
        for (const auto run : times.within(watch.range)) {
            counted.add(run);
        }
    }
    const auto source = switches::source(member.switch_name, member.interface);
    const Seconds delay = kSwitchCacheTime + 2 * device.poll_ns / kNsPerSecond + watch.unit;
    for (const auto hole : counted.holes({watch.range.since, std::min(watch.range.until, now)})) {
        const auto told = std::find_if(watch.coverage.begin(), watch.coverage.end(), [&](const Coverage& interval) {
            return interval.source == source && !interval.problem.empty() && interval.range.overlaps(hole);
        });
        if (told != watch.coverage.end()) {
            gaps.push_back({told->host, source, hole, told->problem});
        } else if (hole.since + delay < now || hole.until < std::min(watch.range.until, now)) {
            const bool may_come = hole.until >= now && hole.since + kSlowestSwitchRefresh > now;
            gaps.push_back({"", source, hole,
                            may_come ? "no data yet: the switch refreshes its counters slowly, or nothing is polling it"
                                     : "no data: nothing was polling the switch"});
        }
    }
}

}  // namespace

std::uint64_t SwitchCount::bytes() const {
    return std::transform_reduce(members.begin(), members.end(), std::uint64_t{0}, std::plus{},
                                 [](const MemberCount& member) { return member.bytes; });
}

ledger::TimesByHost pollers_of(const LinkWatch& watch, const LinkConfig& link) {
    if (link.members.empty()) {
        return {};
    }
    auto pollers = pollers_of_member(watch, link.members.front());
    for (const auto& member : std::span(link.members).subspan(1)) {
        auto of_member = pollers_of_member(watch, member);
        for (auto& [host, times] : pollers) {
            ledger::TimeSet both;
            for (const auto run : times.within(watch.range)) {
                std::ranges::for_each(of_member[host].within(run), [&](TimeRange common) { both.add(common); });
            }
            times = std::move(both);
        }
    }
    return pollers;
}

void read_switches(SwitchCounts& counts, const History& history, const LinkConfig& link, const ledger::Segment& segment,
                   Seconds step) {
    for (std::size_t i = 0; i < link.members.size(); ++i) {
        const LinkMember& member = link.members[i];
        const auto scan = [&](TimeRange range, Seconds every) {
            return history.scan(
                {.dataset = &switches::dataset(),
                 .range = range,
                 .where = {{"host", {segment.poller}},
                           {"switch", {member.switch_name}},
                           {"interface", {member.interface}},
                           {"direction", {std::string(member.outbound ? switches::kOut : switches::kIn)}}},
                 .step = every});
        };
        const auto edge_at = [&](Seconds time) { return scan({time, time + 1}, 0).rows().total(switches::edge_bytes); };
        const auto [since, until] = segment.range;
        for (const auto& [start, rows] : scan(segment.range, step).steps) {
            if (rows.empty()) {
                continue;
            }
            auto& count = counts[std::max(start, since)];
            count.members.resize(link.members.size());
            count.members[i] = {rows.total(switches::bytes), rows.total(switches::discards),
                                static_cast<double>(rows.total(switches::bits_per_second)),
                                rows.total(switches::peak_bytes)};
            count.first_edge_bytes += step > 0 ? rows.total(switches::edge_bytes) : edge_at(since);
            count.last_edge_bytes += step > 0 ? rows.total(switches::edge_bytes) : edge_at(until - 1);
        }
    }
}

Capacities capacities_of(const LinkConfig& link, const SwitchCounts& counts) {
    std::vector<double> speeds(link.members.size());
    for (std::size_t i = 0; i < speeds.size(); ++i) {
        for (const auto& [start, count] : counts) {
            speeds[i] = count.members[i].bits_per_second > 0 ? count.members[i].bits_per_second : speeds[i];
        }
        speeds[i] = link.members[i].capacity_bits_per_second.value_or(speeds[i]);
    }
    const bool are_known = !speeds.empty() && std::ranges::min(speeds) > 0;
    const double sum = std::reduce(speeds.begin(), speeds.end());
    Capacities capacities{link.capacity_bits_per_second ? link.capacity_bits_per_second
                          : are_known                   ? std::optional(sum)
                                                        : std::nullopt};
    for (std::size_t i = 0; i < speeds.size(); ++i) {
        auto capacity = link.members[i].capacity_bits_per_second;
        if (!capacity && capacities.link) {
            capacity = *capacities.link * (are_known ? speeds[i] / sum : 1 / static_cast<double>(speeds.size()));
        } else if (!capacity && speeds[i] > 0) {
            capacity = speeds[i];
        }
        capacities.members.push_back(capacity);
    }
    return capacities;
}

std::vector<Gap> switch_gaps(const LinkWatch& watch, const LinkConfig& link, const Network& network, Seconds now) {
    std::vector<Gap> gaps;
    for (const auto& member : link.members) {
        const auto device = std::ranges::find(network.switches, member.switch_name, &SwitchConfig::name);
        if (device != network.switches.end()) {
            add_member_gaps(gaps, watch, member, *device, now);
        }
    }
    return gaps;
}

}  // namespace inquest
