#include "links/query/link_report.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "links/query/service_caveats.h"
#include "links/query/slice_reader.h"

namespace inquest {
namespace {

using ledger::Slice;

// How late an agent's tick may be on a busy host, which moves bytes into the second before.
constexpr double kTickDelaySeconds = 0.05;

// Each step takes some 10 kB, even an empty one.
constexpr Seconds kMaxLinkSteps = 25'000;

// The bytes that wrong clocks and late ticks may have moved across a slice's edge.
std::uint64_t clock_doubt_bytes(const Slice& slice, const Rows& charged, const LinkWatch& watch) {
    double worst_seconds = 0;
    for (const auto& host : distinct_keys(slice.traffic, kHostKey)) {
        if (const auto found = watch.clocks.find(host); found != watch.clocks.end()) {
            const HostClock& clock = found->second;
            worst_seconds = std::max(
                worst_seconds, std::abs(clock.ahead_seconds - static_cast<double>(clock.shift)) + clock.doubt_seconds);
        }
    }
    const double share = (worst_seconds + kTickDelaySeconds) / static_cast<double>(slice.range.length());
    return std::llround(static_cast<double>(charged.total(ledger::bytes)) * std::min(1.0, share));
}

void widen(TimeRange& range, TimeRange more) {
    range =
        range.length() == 0 ? more : TimeRange{std::min(range.since, more.since), std::max(range.until, more.until)};
}

void add_members(std::vector<MemberCount>& sum, const std::vector<MemberCount>& more) {
    sum.resize(std::max(sum.size(), more.size()));
    for (std::size_t i = 0; i < more.size(); ++i) {
        sum[i].bytes += more[i].bytes;
        sum[i].discards += more[i].discards;
    }
}

void add_periods(LinkReport& report, const LinkConfig& link, std::span<const Slice> slices,
                 std::span<const Rows> charged, const SwitchCounts& counts) {
    const LinkWatch& watch = report.watch;
    const auto start_of = [&](std::size_t i) {
        return watch.step == 0 ? watch.range.since : round_down(slices[i].range.since, watch.step);
    };
    const auto is_counted = [&](std::size_t i) { return i < slices.size() && counts.contains(slices[i].range.since); };
    const auto counted_in = [&](std::size_t i, Seconds start) { return is_counted(i) && start_of(i) == start; };
    std::set<Seconds> with_counts;
    for (std::size_t i = 0; i < slices.size(); ++i) {
        if (counted_in(i, start_of(i))) {
            with_counts.insert(start_of(i));
        }
    }

    for (std::size_t i = 0; i < slices.size(); ++i) {
        const auto start = start_of(i);
        const auto range = slices[i].range;
        auto& period = report.periods[start];
        ledger::Balance balance{.seconds = watch.any_agent.seconds_in(range)};
        if (counted_in(i, start)) {
            const auto& count = counts.at(range.since);
            const auto doubt = clock_doubt_bytes(slices[i], charged[i], watch);
            balance = {.seconds = range.length(), .switch_bytes = count.bytes()};
            add_members(period.members, count.members);
            const auto add_edge = [&](std::size_t neighbour, std::uint64_t bytes) {
                if (!counted_in(neighbour, start)) {
                    balance.uncertainty_bytes += bytes;
                    period.inner_edge_bytes += is_counted(neighbour) ? bytes : 0;
                }
            };
            add_edge(i > 0 ? i - 1 : slices.size(), count.first_edge_bytes + doubt);
            add_edge(i + 1, count.last_edge_bytes + doubt);
        } else if (with_counts.contains(start)) {
            period.uncounted.merge(charged[i]);
            continue;
        }
        balance.add(charged[i], link);
        period.balance.add(balance);
        period.entries.merge(charged[i]);
        widen(period.range, range);
    }
}

}  // namespace

LinkPeriod LinkReport::total() const {
    const bool any_counted = std::any_of(periods.begin(), periods.end(),
                                         [](const auto& each) { return each.second.balance.switch_bytes.has_value(); });
    LinkPeriod sum;
    for (const auto& [start, period] : periods) {
        sum.uncounted.merge(period.uncounted);
        if (any_counted && !period.balance.switch_bytes) {
            sum.uncounted.merge(period.entries);
        } else {
            widen(sum.range, period.range);
            sum.entries.merge(period.entries);
            sum.balance.add(period.balance);
            add_members(sum.members, period.members);
            sum.balance.uncertainty_bytes -= period.inner_edge_bytes;
        }
    }
    return sum;
}

const LinkConfig& link_named(const Network& network, const std::string& name) {
    std::vector<std::string> names;
    for (const auto& link : network.links) {
        if (link.name == name) {
            return link;
        }
        names.push_back(link.name);
    }
    throw bad_input(fmt::format("there is no link '{}'", name),
                    names.empty() ? "describe it in a [[link]] section of the configuration" : suggest(name, names));
}

LinkReport report_on(const LinkInput& input, const LinkConfig& link, TimeRange range, Seconds step,
                     LinkSeconds seconds) {
    LinkReport report{.watch = watch_of(input, link, range, step)};
    const LinkWatch& watch = report.watch;
    if (watch.step > 0 && watch.range.length() / watch.step > kMaxLinkSteps) {
        throw bad_input(fmt::format("a link's series may have at most {} steps", kMaxLinkSteps),
                        "raise --every or shorten the range");
    }
    const bool with_switch = seconds == LinkSeconds::counted;
    const SliceReader reader(input, link, watch);
    const auto margins = SliceReader::around(watch.range);

    std::vector<Slice> slices;
    SwitchCounts counts;
    reader.add_margin(slices, {margins.since, watch.range.since});
    for (const auto& segment :
         ledger::segments_of(watch.range, watch.unit, watch.settled,
                             with_switch ? pollers_of(watch, link) : ledger::TimesByHost{}, watch.agents)) {
        reader.add_slices(slices, segment.range);
        if (!segment.poller.empty()) {
            read_switches(counts, input.history, link, segment, watch.step);
        }
    }
    reader.add_margin(slices, {watch.range.until, margins.until});
    report.capacities = capacities_of(link, counts);

    const auto charged = ledger::charge(link, slices, watch.places, input.network);
    const auto inner = [](const auto& all) { return std::span(all).subspan(1, all.size() - 2); };
    add_periods(report, link, inner(slices), inner(charged), counts);

    if (with_switch) {
        report.gaps = switch_gaps(watch, link, input.network, input.now);
    }
    const auto silences = agent_gaps(watch, input.now);
    report.gaps.insert(report.gaps.end(), silences.begin(), silences.end());
    add_service_caveats(report, input, inner(slices), inner(charged));
    return report;
}

}  // namespace inquest
