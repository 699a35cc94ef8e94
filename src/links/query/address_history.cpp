#include "links/query/address_history.h"

#include <algorithm>

#include "core/time_windows.h"
#include "links/query/change_scan.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using ledger::Names;
using ledger::Places;

// Each costs a segment.
constexpr std::size_t kMaxAddressChanges = 48;

// The seconds beside a silence, whose addresses count as the host's.
constexpr Seconds kEdge = 5;

struct Addresses {
    std::map<std::pair<std::string, std::string>, std::uint64_t> seconds;  // By address and recorded site.

    bool is_steady() const {
        return std::ranges::all_of(seconds, [&](const auto& each) { return each.second == seconds.begin()->second; });
    }
    bool continues(const Addresses& earlier) const {
        return std::ranges::equal(seconds, earlier.seconds,
                                  [](const auto& a, const auto& b) { return a.first == b.first; });
    }
};

using AddressesByHost = std::map<std::string, Addresses, std::less<>>;

const std::vector<std::string>& address_keys() {
    static const std::vector<std::string> keys{"host", "address", "site"};
    return keys;
}

void add_rows(AddressesByHost& hosts, const Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        hosts[std::string(rows.key(row, 0))].seconds[{std::string(rows.key(row, 1)), std::string(rows.key(row, 2))}] +=
            rows.value(row, 0);
    }
}

class AddressHistory {
public:
    AddressHistory(const LinkInput& input, const LinkWatch& watch)
        : history_(input.history), sites_(input.network.sites), watch_(watch) {
        for (const auto& interval : watch.coverage) {
            if (interval.source == traffic::kSource && interval.problem.empty()) {
                reporting_[interval.host].add(interval.range);
            }
        }
        AddressesByHost in_range;
        for (const auto& step : read(watch.range, 0, {})) {
            in_range = step.by_host;
        }
        read_edges(in_range);
        read_changes(in_range);
    }

    Places places() const {
        auto whole = places_in(watch_.range);
        const auto changes = change_times();
        Seconds since = watch_.range.since;
        for (std::size_t i = 0; !changes.empty() && i <= changes.size(); ++i) {
            const Seconds until = i < changes.size() ? changes[i] : watch_.range.until;
            whole.add_period(since, places_in({since, until}));
            since = until;
        }
        return whole;
    }

private:
    std::vector<HostStates<Addresses>> read(TimeRange range, Seconds step, const std::vector<Filter>& filters) const {
        std::map<Seconds, AddressesByHost> by_start;
        for (const auto& [start, rows] :
             watch_.hub_time.scan(history_, {&addresses::dataset(), range, step, address_keys(), {}, {}, filters},
                                  HubTime::Passed::either)) {
            add_rows(by_start[step == 0 ? range.since : round_down(start, step)], rows);
        }
        std::vector<HostStates<Addresses>> steps;
        steps.reserve(by_start.size());
        for (auto& [start, hosts] : by_start) {
            steps.push_back({{std::max(start, range.since), std::min(start + step, range.until)}, std::move(hosts)});
        }
        return steps;
    }

    // For hosts that were silent when the range began: what they reported last or, if they are new, first.
    void read_edges(const AddressesByHost& in_range) {
        std::map<std::string, TimeRange> edges;
        for (const auto& [host, times] : reporting_) {
            const auto before = times.within({0, watch_.range.since + 1});
            const auto after = times.within({watch_.range.since, kAllTime.until});
            if (!in_range.contains(host) && watch_.retirements.contains(host, watch_.past) &&
                !watch_.retirements.lapsed().contains(host)) {
                continue;
            }
            if (!before.empty() && (before.back().until <= watch_.range.since || !in_range.contains(host))) {
                const Seconds last = watch_.hub_time.own_time(host, before.back().until - 1);
                edges[host] = {std::max<Seconds>(last - kEdge, 0), last + 1};
            } else if (!after.empty() && !in_range.contains(host)) {
                const Seconds first = watch_.hub_time.own_time(host, after.front().since);
                edges[host] = {first, first + kEdge};
            }
        }
        std::vector<TimeRange> all(edges.size());
        std::ranges::transform(edges, all.begin(), [](const auto& edge) { return edge.second; });
        AddressesByHost found;
        for (const auto window : windows_over(all)) {
            Filter hosts{std::string(kHostKey)};
            for (const auto& [host, edge] : edges) {
                if (window.contains(edge.since)) {
                    hosts.values.push_back(host);
                }
            }
            add_rows(found, history_.scan({&addresses::dataset(), window, address_keys(), {hosts}}).rows());
        }
        for (const auto& [host, own] : found) {
            note(host, 0, own);
        }
    }

    void read_changes(const AddressesByHost& in_range) {
        Filter changing{std::string(kHostKey)};
        for (const auto& [host, own] : in_range) {
            const auto runs = reporting_[host].within(watch_.range);
            const auto watched = static_cast<std::uint64_t>(reporting_[host].seconds_in(watch_.range));
            if (own.seconds.size() > 1 && std::ranges::any_of(own.seconds, [&](const auto& each) {
                    return each.second < watched && is_in_a_site(each.first);
                })) {
                changing.values.push_back(host);
            } else {
                note(host, runs.empty() ? watch_.range.since : runs.front().since, own);
            }
        }
        if (changing.values.empty()) {
            return;
        }
        const auto read_step = [&](TimeRange range, Seconds step) { return read(range, step, {changing}); };
        for (const auto& step : scan_for_changes<Addresses>(watch_.range, watch_.unit, read_step)) {
            for (const auto& [host, own] : step.by_host) {
                note(host, step.range.since, own);
            }
        }
    }

    // A host's first addresses also stand for the time before.
    void note(const std::string& host, Seconds since, const Addresses& own) {
        auto& changes = by_host_[host];
        if (changes.empty() || !own.continues(changes.rbegin()->second)) {
            changes.emplace(changes.empty() ? 0 : since, own);
        }
    }

    bool is_in_a_site(const std::pair<std::string, std::string>& own) const {
        return sites_.has(watch_.places.site(own.first, own.second));
    }

    // Those who report come first, then those who did most lately, then those who will soonest.
    Seconds claim_of(std::string_view host, TimeRange range) const {
        const auto& times = reporting_.find(host)->second;
        const auto before = times.within({0, range.until});
        const auto after = times.within({range.until, kAllTime.until});
        if (!before.empty()) {
            return before.back().until > range.since ? kAllTime.until : before.back().until;
        }
        return after.empty() ? kAllTime.until : -after.front().since;
    }

    Places places_in(TimeRange range) const {
        Rows rows(addresses::dataset(), address_keys());
        for (const auto& [host, changes] : by_host_) {
            for (auto each = std::prev(changes.upper_bound(std::max<Seconds>(range.since, 0)));
                 each != changes.end() && each->first < range.until; ++each) {
                for (const auto& [own, seconds] : each->second.seconds) {
                    rows.add({host, own.first, own.second}, {seconds});
                }
            }
        }
        return {sites_, rows, [&](std::string_view host) { return claim_of(host, range); }};
    }

    // When an address in a site came or went, or a host did that shares one with another.
    std::vector<Seconds> change_times() const {
        std::set<Seconds> times;
        const auto add = [&](Seconds time) {
            times.insert({round_down(time, watch_.unit), round_up(time, watch_.unit)});
        };
        std::map<std::string_view, Names> holders;
        for (const auto& [host, changes] : by_host_) {
            std::vector<std::string_view> before;
            for (const auto& [since, own] : changes) {
                std::vector<std::string_view> in_sites;
                for (const auto& [each, seconds] : own.seconds) {
                    if (is_in_a_site(each)) {
                        holders[in_sites.emplace_back(each.first)].insert(host);
                    }
                }
                if (std::exchange(before, in_sites) != in_sites) {
                    add(since);
                }
            }
        }
        std::erase_if(holders, [](const auto& each) { return each.second.size() < 2; });
        for (const auto& [address, hosts] : holders) {
            for (const auto& host : hosts) {
                for (const auto run : reporting_.at(host).within(watch_.range)) {
                    add(run.since);
                    add(run.until);
                }
            }
        }
        std::erase_if(times, [&](Seconds time) { return time <= watch_.range.since || time >= watch_.range.until; });
        std::vector<Seconds> kept;
        for (std::size_t i = 0; const Seconds time : times) {
            if (i++ * kMaxAddressChanges >= kept.size() * times.size()) {
                kept.push_back(time);
            }
        }
        return kept;
    }

    const History& history_;
    const Sites& sites_;
    const LinkWatch& watch_;
    ledger::TimesByHost reporting_;
    std::map<std::string, std::map<Seconds, Addresses>> by_host_;  // From each time on.
};

}  // namespace

ledger::Places places_over_time(const LinkInput& input, const LinkWatch& watch) {
    return AddressHistory(input, watch).places();
}

}  // namespace inquest
