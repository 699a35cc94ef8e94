#include "links/query/stamps.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/identifier.h"
#include "links/ledger/routes.h"
#include "links/ledger/service_shares.h"

namespace inquest {
namespace {

// Raise it with any change to what the join makes of the same rows. Stored intervals are then joined again.
constexpr std::uint64_t kJoinRevision = 1;

// The finalizer of SplitMix64.
std::uint64_t scrambled(std::uint64_t number) {
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
    number = (number ^ number >> 27) * 0x94d049bb133111eb;
    return number ^ number >> 31;
}

void put_texts(std::string& out, const std::vector<std::string>& texts) {
    put_number(out, texts.size());
    std::ranges::for_each(texts, [&](const std::string& text) { put_text(out, text); });
}

}  // namespace

std::uint64_t settings_stamp(const LinkConfig& link, const Network& network) {
    std::string all = fmt::format("{} {} {}", kJoinRevision, link.framing_bytes, network.flows_listen.empty());
    for (const auto& [prefix, site] : network.sites.entries()) {
        put_texts(all, {"site", prefix.text(), site});
    }
    for (const auto& pair : link.carries) {
        const auto route = ledger::route_of(pair, link, network);
        put_texts(all,
                  {pair.from, pair.to, fmt::format("{} {} {}", route.rivals.empty(), route.is_first, route.is_last)});
    }
    for (const auto& each : link.classes) {
        put_text(all, each.name);
        put_texts(all, each.dscp);
    }
    for (const auto& group : link.groups) {
        put_texts(all, {"group", group.text()});
    }
    for (const auto& service : network.services) {
        const auto choice = [](std::optional<bool> flag) { return flag ? static_cast<int>(*flag) : 2; };
        put_texts(all, {service.name,
                        fmt::format("{} {} {} {}", service.metrics ? service.metrics->every_ns : 0,
                                    service.log.has_value(), choice(service.counts_sent), choice(service.is_relay))});
        for (const auto& field : service.match.fields) {
            put_text(all, field.name);
            put_texts(all, field.patterns);
        }
    }
    return stable_hash(all);
}

// An interval adds weight * (hash(until) - hash(since)), so its parts add up to it.
void DataStamps::Timeline::add(TimeRange range, std::uint64_t weight) {
    for (const auto& [time, change] : {std::pair(range.since, weight), {range.until, 0 - weight}}) {
        sums_[time].first += change;
        sums_[time].second -= change * scrambled(time);
    }
}

void DataStamps::Timeline::sum_up() {
    std::pair<std::uint64_t, std::uint64_t> sum;
    for (auto& [time, change] : sums_) {
        change = sum = {sum.first + change.first, sum.second + change.second};
    }
}

std::uint64_t DataStamps::Timeline::before(Seconds time) const {
    const auto next = sums_.upper_bound(time);
    return next == sums_.begin() ? 0 : std::prev(next)->second.first * scrambled(time) + std::prev(next)->second.second;
}

DataStamps::DataStamps(const History& history, const LinkWatch& watch, TimeRange range, Seconds unit)
    : history_(history), watch_(watch), range_(range), step_(std::max(unit, watch.unit)) {
    // A store may list one time twice, in two resolutions.
    std::map<std::pair<std::string_view, std::string_view>, ledger::TimeSet> spoken_for;
    for (const auto& interval : watch.coverage) {
        if (interval.source == traffic::kSource && interval.range.overlaps(range)) {
            spoken_for[{interval.host, interval.problem}].add(interval.range);
        }
    }
    for (const auto& [who, times] : spoken_for) {
        for (const auto run : times.within(range)) {
            add_host(who.first, run, scrambled(stable_hash(who.first) + 3 * stable_hash(who.second)));
        }
    }
    for (const auto& [start, rows] :
         watch.hub_time.scan(history, {&partial_seconds::dataset(), range, step_, {"host"}})) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const Seconds time = round_down(start, step_);
            add_host(rows.key(row, 0), {time, time + 1}, rows.value(row, 0) * stable_hash(rows.key(row, 0)));
        }
    }
    for (const auto& [host, times] : watch.partial) {
        for (const auto run : times.within(range)) {
            add_host(host, run, scrambled(5 * stable_hash(host)));
        }
    }
    own_hosts_.sum_up();
    all_hosts_.sum_up();
}

// A host counts only while it is in one of the link's sites, so that the stamp does not depend on the watch's range.
void DataStamps::add_host(std::string_view host, TimeRange range, std::uint64_t weight) {
    all_hosts_.add(range, weight);
    const auto& starts = watch_.places.period_starts();
    while (watch_.agents.contains(host) && range.length() > 0) {
        const auto next = std::ranges::upper_bound(starts, range.since);
        const Seconds until = next == starts.end() ? range.until : std::min(range.until, *next);
        const auto& places = watch_.places.at(range.since);
        if (!places.knows(host) ||
            std::ranges::any_of(watch_.sites, [&](const std::string& site) { return places.is_in(host, site); })) {
            own_hosts_.add({range.since, until}, weight);
        }
        range.since = until;
    }
}

void DataStamps::read_counters() {
    const Seconds margin = step_ == 1 ? ledger::kBufferTime : 0;
    counters_ = {};
    for (const auto& [start, rows] : watch_.hub_time.scan(
             history_, {&services::dataset(), {range_.since - margin, range_.until + margin}, step_})) {
        const Seconds time = round_down(start, step_);
        counters_.add({time, time + 1}, rows.total(services::bytes));
    }
    counters_.sum_up();
}

std::uint64_t DataStamps::of(TimeRange interval, Dependence dependence) const {
    const Seconds margin = step_ == 1 ? ledger::kBufferTime : 0;
    return (dependence.on_all_hosts ? all_hosts_ : own_hosts_).over(interval) +
           (dependence.on_counters ? counters_.over({interval.since - margin, interval.until + margin}) : 0);
}

}  // namespace inquest
