#include "links/query/link_report.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "core/select.h"
#include "links/ledger/service_shares.h"
#include "links/query/service_caveats.h"

namespace inquest {
namespace {

using ledger::Names;
using ledger::Slice;

// How late an agent's tick may be on a busy host, which moves bytes into the second before.
constexpr double kTickDelaySeconds = 0.05;

// Each step takes some 10 kB, even an empty one.
constexpr Seconds kMaxLinkSteps = 25'000;

Filter one_of(std::string key, const Names& values) {
    return {std::move(key), {values.begin(), values.end()}};
}

Names distinct_keys(const Rows& rows, std::string_view key) {
    Names names;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        names.emplace(rows.key(row, key));
    }
    return names;
}

// Scans with every host's history moved to the hub's time, into the slices that a segment is cut into.
class SliceReader {
public:
    SliceReader(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch)
        : history_(input.history), watch_(watch) {
        for (const auto& interval : watch.coverage) {
            const auto clock = watch.clocks.find(interval.host);
            hosts_by_shift_[clock == watch.clocks.end() ? 0 : clock->second.shift].insert(interval.host);
        }
        choose_traffic(link);
        if (!input.network.services.empty()) {
            Rows counters(services::dataset(), {"host"});
            read({&services::dataset(), around(watch.range), 0, counters.keys()},
                 [&](Seconds) -> Rows& { return counters; });
            service_hosts_ = distinct_keys(counters, kHostKey);
        }
    }

    static TimeRange around(TimeRange range) {
        return {range.since - ledger::kBufferTime, range.until + ledger::kBufferTime};
    }

    void add_slices(std::vector<Slice>& slices, TimeRange range) const {
        const auto first = slices.size();
        const Seconds step = watch_.step;
        for (Seconds since = range.since; since < range.until; since = slices.back().range.until) {
            auto& slice = slices.emplace_back();
            slice.range = {since, step == 0 ? range.until : std::min(range.until, round_down(since, step) + step)};
            for (const auto& [host, times] : watch_.agents) {
                if (times.covers(slice.range)) {
                    slice.watched.insert(host);
                }
            }
        }
        const auto into = [&](Rows Slice::* rows) {
            return [&, rows](Seconds time) -> Rows& {
                const Seconds steps = step == 0 ? 0 : std::max<Seconds>(0, time - round_down(range.since, step)) / step;
                return slices[std::min<std::size_t>(first + steps, slices.size() - 1)].*rows;
            };
        };
        std::vector<Steps> scans(traffic_filters_.size());
        for_each_in_parallel(scans.size(), [&](std::size_t i) {
            scans[i] = scan({&traffic::dataset(), range, step, ledger::usage_keys(), {}, {}, traffic_filters_[i]});
        });
        for (auto& steps : scans) {
            gather(std::move(steps), into(&Slice::traffic));
        }
        read_services(range, step, into(&Slice::counters), into(&Slice::service_traffic));
    }

    // The moments beside the range, whose counters may belong to bytes inside it.
    void add_margin(std::vector<Slice>& slices, TimeRange range) const {
        auto& slice = slices.emplace_back(Slice{.range = range});
        if (watch_.unit == 1) {
            read_services(
                range, 0, [&](Seconds) -> Rows& { return slice.counters; },
                [&](Seconds) -> Rows& { return slice.service_traffic; });
        }
    }

private:
    using Target = std::function<Rows&(Seconds time)>;
    using Steps = std::vector<std::pair<Seconds, Rows>>;

    Steps scan(const Selection& wanted) const {
        Steps steps;
        for (const auto& [shift, hosts] : hosts_by_shift_) {
            auto selection = wanted;
            selection.range = {wanted.range.since + shift, wanted.range.until + shift};
            selection.step = wanted.step != 0 && shift % wanted.step != 0 ? watch_.unit : wanted.step;
            if (hosts_by_shift_.size() > 1) {
                selection.filters.push_back(one_of("host", hosts));
            }
            for (auto& [start, rows] : select(history_, selection).steps) {
                steps.emplace_back(start - shift, std::move(rows));
            }
        }
        return steps;
    }

    static void gather(Steps steps, const Target& target) {
        for (auto& [start, rows] : steps) {
            if (Rows& sum = target(start); sum.empty() && sum.keys() == rows.keys()) {
                sum = std::move(rows);
            } else {
                sum.merge(rows);
            }
        }
    }

    void read(const Selection& wanted, const Target& target) const { gather(scan(wanted), target); }

    void read_services(TimeRange range, Seconds step, const Target& counters, const Target& traffic) const {
        if (!service_hosts_.empty()) {
            read({&services::dataset(), range, step, ledger::counter_keys()}, counters);
            read({&traffic::dataset(), range, step, ledger::usage_keys(), {}, {}, {one_of("host", service_hosts_)}},
                 traffic);
        }
    }

    // A long range is read in pieces, side by side.
    Rows all_peers() const {
        const auto [since, until] = watch_.range;
        const Seconds length = round_up(std::max(kDay, (until - since) / 4), kHour);
        std::vector<TimeRange> pieces;
        for (Seconds start = since; start < until; start = pieces.back().until) {
            pieces.push_back({start, std::min(until, round_up(start, kHour) + length)});
        }
        Rows peers(traffic::dataset(), {"site", "peer", "wire_peer"});
        std::vector<Steps> scans(pieces.size());
        for_each_in_parallel(
            pieces.size(), [&](std::size_t i) { scans[i] = scan({&traffic::dataset(), pieces[i], 0, peers.keys()}); });
        for (auto& steps : scans) {
            gather(std::move(steps), [&](Seconds) -> Rows& { return peers; });
        }
        return peers;
    }

    // Stores filter by the sites that were recorded, which the configuration may have corrected since.
    void choose_traffic(const LinkConfig& link) {
        const Rows peers = all_peers();
        std::map<std::string, Names, std::less<>> recorded_as;
        for (std::size_t row = 0; row < peers.size(); ++row) {
            const auto on_wire = peers.key(row, peers.key(row, 2).empty() ? 1 : 2);
            recorded_as[std::string(watch_.places.site(on_wire, peers.key(row, 0)))].emplace(peers.key(row, 0));
        }
        // Each row must be read once, so the scans are told apart by the local site.
        std::map<std::string, Names> remote_by_local;
        for (const auto& pair : link.carries) {
            for (const auto& [here, there] : {std::pair(pair.from, pair.to), std::pair(pair.to, pair.from)}) {
                for (const auto& local : watch_.places.recorded_names({here})) {
                    remote_by_local[local].insert(recorded_as[there].begin(), recorded_as[there].end());
                }
            }
        }
        std::map<Names, Names> local_by_remote;
        for (const auto& [local, remote] : remote_by_local) {
            local_by_remote[remote].insert(local);
        }
        local_by_remote.erase(Names{});
        for (const auto& [remote, local] : local_by_remote) {
            traffic_filters_.push_back({one_of("site", remote), one_of("local_site", local)});
        }
    }

    const History& history_;
    const LinkWatch& watch_;
    std::map<Seconds, Names> hosts_by_shift_;
    std::vector<std::vector<Filter>> traffic_filters_;
    Names service_hosts_;
};

// What the switch counted in one slice.
struct SwitchCount {
    std::uint64_t bytes = 0;
    std::uint64_t first_edge_bytes = 0;
    std::uint64_t last_edge_bytes = 0;
};

using SwitchCounts = std::map<Seconds, SwitchCount>;  // By the slice's start.

void read_switch(SwitchCounts& counts, LinkReport& report, const History& history, const LinkConfig& link,
                 const ledger::Segment& segment) {
    const auto scan = [&](TimeRange range, Seconds step) {
        return history.scan({.dataset = &switches::dataset(),
                             .range = range,
                             .where = {{"host", {segment.poller}},
                                       {"switch", {link.switch_name}},
                                       {"interface", {link.interface}},
                                       {"direction", {std::string(link.outbound ? switches::kOut : switches::kIn)}}},
                             .step = step});
    };
    const auto edge_at = [&](Seconds time) { return scan({time, time + 1}, 0).rows().total(switches::edge_bytes); };
    const auto [since, until] = segment.range;
    for (const auto& [start, rows] : scan(segment.range, report.watch.step).steps) {
        if (rows.empty()) {
            continue;
        }
        const bool series = report.watch.step > 0;
        const auto widest_edge = rows.total(switches::edge_bytes);
        counts[std::max(start, since)] = {rows.total(switches::bytes), series ? widest_edge : edge_at(since),
                                          series ? widest_edge : edge_at(until - 1)};
        report.discards += rows.total(switches::discards);
        if (const auto speed = rows.total(switches::bits_per_second); speed > 0 && !link.capacity_bits_per_second) {
            report.capacity_bits_per_second = static_cast<double>(speed);
        }
    }
}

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
            balance = {.seconds = range.length(), .switch_bytes = count.bytes};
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
    LinkReport report{.watch = watch_of(input, link, range, step),
                      .capacity_bits_per_second = link.capacity_bits_per_second};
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
    for (const auto& segment : ledger::segments_of(watch.range, watch.unit, watch.settled,
                                                   with_switch ? watch.pollers : ledger::TimesByHost{}, watch.agents)) {
        reader.add_slices(slices, segment.range);
        if (!segment.poller.empty()) {
            read_switch(counts, report, input.history, link, segment);
        }
    }
    reader.add_margin(slices, {watch.range.until, margins.until});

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
