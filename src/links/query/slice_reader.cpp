#include "links/query/slice_reader.h"

#include <algorithm>

#include "base/parallel.h"
#include "links/ledger/relay_shares.h"
#include "links/ledger/repeated_rows.h"
#include "links/ledger/service_shares.h"

namespace inquest {
namespace {

using ledger::Names;
using ledger::Slice;

Filter one_of(std::string key, const Names& values) {
    return {std::move(key), {values.begin(), values.end()}};
}

}  // namespace

Names distinct_keys(const Rows& rows, std::string_view key) {
    const auto column = rows.column(key);
    std::vector<bool> is_seen(rows.text_count(column));
    Names names;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (const auto id = rows.ids(row)[column]; !is_seen[id]) {
            is_seen[id] = true;
            names.emplace(rows.text(column, id));
        }
    }
    return names;
}

Slice empty_slice(const LinkWatch& watch, TimeRange range) {
    Slice slice{.range = range};
    for (const auto& [host, times] : watch.agents) {
        if (times.covers(range)) {
            slice.watched.insert(host);
        }
    }
    constexpr Seconds kLong = 200;
    for (const auto& [host, times] : watch.partial) {
        if (range.length() <= std::max(kLong, watch.unit) && times.seconds_in(range) > 0) {
            slice.partly_watched.insert(host);
        }
    }
    return slice;
}

SliceReader::SliceReader(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch, TimeRange range)
    : history_(input.history), network_(input.network), watch_(watch) {
    choose_traffic(link, range);
    if (!input.network.services.empty()) {
        Rows counters(services::dataset(), {"host"});
        read({&services::dataset(), around(range), 0, counters.keys()}, [&](Seconds) -> Rows& { return counters; });
        service_hosts_ = distinct_keys(counters, kHostKey);
    }
}

TimeRange SliceReader::around(TimeRange range) {
    return {range.since - ledger::kBufferTime, range.until + ledger::kBufferTime};
}

void SliceReader::add_slices(std::vector<Slice>& slices, TimeRange range, std::size_t max_bytes) const {
    const auto first = slices.size();
    const Seconds step = watch_.step;
    for (Seconds since = range.since; since < range.until; since = slices.back().range.until) {
        slices.push_back(empty_slice(
            watch_, {since, step == 0 ? range.until : std::min(range.until, round_down(since, step) + step)}));
    }
    const auto index_at = [&](Seconds time) {
        const Seconds steps = step == 0 ? 0 : std::max<Seconds>(0, time - round_down(range.since, step)) / step;
        return std::min<std::size_t>(first + steps, slices.size() - 1);
    };
    const auto into = [&](Rows Slice::* rows) {
        return [&, rows](Seconds time) -> Rows& { return slices[index_at(time)].*rows; };
    };
    std::vector<Steps> scans(traffic_filters_.size());
    for_each_in_parallel(scans.size(), [&](std::size_t i) {
        scans[i] =
            scan({&traffic::dataset(), range, step, ledger::usage_keys(), {}, {}, traffic_filters_[i], {}, max_bytes});
    });
    for (auto& steps : scans) {
        gather(std::move(steps), into(&Slice::traffic));
    }
    std::map<std::size_t, Rows> repeated;
    gather(scan({&traffic::dataset(), range, step, ledger::usage_keys()}, HubTime::Passed::twice),
           [&](Seconds time) -> Rows& {
               return repeated.try_emplace(index_at(time), traffic::dataset(), ledger::usage_keys()).first->second;
           });
    for (const auto& [index, rows] : repeated) {
        ledger::add_confirmed(slices[index], rows);
    }
    read_services(range, step, into(&Slice::counters), into(&Slice::service_traffic));
    read_relays(std::span(slices).subspan(first), range, into(&Slice::relay_traffic), into(&Slice::client_traffic));
    read_drops(std::span(slices).subspan(first), range, [&](Seconds time) -> Slice& { return slices[index_at(time)]; });
}

void SliceReader::read_drops(std::span<const Slice> slices, TimeRange range,
                             const std::function<Slice&(Seconds time)>& slice_at) const {
    Names hosts;
    for (const auto& slice : slices) {
        hosts.merge(distinct_keys(slice.traffic, kHostKey));
    }
    const auto by_host = [&](const Dataset& dataset, std::vector<Filter> filters) {
        filters.push_back(one_of("host", std::exchange(hosts, {})));
        return filters.back().values.empty() ? Steps{}
                                             : scan({&dataset, range, watch_.step, {"host"}, {}, {}, filters});
    };
    for (const auto& [start, rows] : by_host(interfaces::dataset(), {})) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (const auto missed = rows.value(row, interfaces::missed_packets); missed > 0) {
                slice_at(start).drops[std::string(rows.key(row, 0))].received_packets += missed;
            }
            if (rows.value(row, traffic::dropped_bytes) > 0) {
                hosts.emplace(rows.key(row, 0));
            }
        }
    }
    // A drop whose owner is unknown has no site, and still counts as sent.
    for (const auto& [start, rows] : by_host(traffic::dataset(), {{"site", {""}}})) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            slice_at(start).drops[std::string(rows.key(row, 0))].sent_bytes += rows.value(row, traffic::dropped_bytes);
        }
    }
}

HubTime::Steps SliceReader::read_seconds(TimeRange range) const {
    Steps steps;
    for (const auto& filters : traffic_filters_) {
        std::ranges::move(scan({&traffic::dataset(), range, 1, {"local_site"}, {}, {}, filters}),
                          std::back_inserter(steps));
    }
    return steps;
}

void SliceReader::add_margin(std::vector<Slice>& slices, TimeRange range) const {
    auto& slice = slices.emplace_back(Slice{.range = range});
    if (watch_.unit == 1) {
        read_services(
            range, 0, [&](Seconds) -> Rows& { return slice.counters; },
            [&](Seconds) -> Rows& { return slice.service_traffic; });
    }
}

void SliceReader::gather(Steps steps, const Target& target) {
    for (auto& [start, rows] : steps) {
        if (Rows& sum = target(start); sum.empty() && sum.keys() == rows.keys()) {
            sum = std::move(rows);
        } else {
            sum.merge(rows);
        }
    }
}

void SliceReader::read_services(TimeRange range, Seconds step, const Target& counters, const Target& traffic) const {
    if (!service_hosts_.empty()) {
        read({&services::dataset(), range, step, ledger::counter_keys()}, counters);
        read({&traffic::dataset(), range, step, ledger::usage_keys(), {}, {}, {one_of("host", service_hosts_)}},
             traffic);
    }
}

void SliceReader::read_relays(std::span<const Slice> slices, TimeRange range, const Target& relays,
                              const Target& clients) const {
    const auto of_relays = [&](Rows Slice::* rows, std::string_view opened, std::string_view ledger::Usage::* field) {
        Names found;
        for (const auto& slice : slices) {
            for (std::size_t row = 0; row < (slice.*rows).size(); ++row) {
                const auto usage = ledger::usage_of(slice.*rows, row, network_);
                if (usage.opened == opened && !traffic::stays_on_host(usage.site) && ledger::is_relay(usage)) {
                    found.emplace(usage.*field);
                }
            }
        }
        return found;
    };
    const auto read_where = [&](std::vector<Filter> filters, const Target& target) {
        if (!filters.front().values.empty()) {
            read({&traffic::dataset(), range, watch_.step, ledger::usage_keys(), {}, {}, std::move(filters)}, target);
        }
    };
    read_where({one_of("host", of_relays(&Slice::traffic, "yes", &ledger::Usage::host))}, relays);
    const auto addresses = of_relays(&Slice::relay_traffic, "no", &ledger::Usage::local);
    read_where({one_of("peer", addresses), {"wire_peer", {""}}}, clients);
    read_where({one_of("wire_peer", addresses)}, clients);
}

// A long range is read in pieces, side by side.
Rows SliceReader::all_peers(TimeRange range) const {
    const auto [since, until] = range;
    const Seconds length = round_up(std::max(kDay, (until - since) / 4), kHour);
    std::vector<TimeRange> pieces;
    for (Seconds start = since; start < until; start = pieces.back().until) {
        pieces.push_back({start, std::min(until, round_up(start, kHour) + length)});
    }
    Rows peers(traffic::dataset(), {"site", "peer", "wire_peer"});
    std::vector<Steps> scans(pieces.size());
    for_each_in_parallel(pieces.size(),
                         [&](std::size_t i) { scans[i] = scan({&traffic::dataset(), pieces[i], 0, peers.keys()}); });
    for (auto& steps : scans) {
        gather(std::move(steps), [&](Seconds) -> Rows& { return peers; });
    }
    return peers;
}

// Stores filter by the sites that were recorded, which the configuration may have corrected since.
void SliceReader::choose_traffic(const LinkConfig& link, TimeRange range) {
    const Rows peers = all_peers(range);
    std::map<std::string, Names, std::less<>> recorded_as;
    for (std::size_t row = 0; row < peers.size(); ++row) {
        const auto on_wire = peers.key(row, peers.key(row, 2).empty() ? 1 : 2);
        recorded_as[std::string(watch_.places.site(on_wire, peers.key(row, 0)))].emplace(peers.key(row, 0));
        if (link.lists_group(peers.key(row, 1))) {
            listed_groups_.emplace(peers.key(row, 1));
        }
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

}  // namespace inquest
