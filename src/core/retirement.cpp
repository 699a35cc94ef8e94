#include "core/retirement.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "core/address_data.h"
#include "core/agents.h"
#include "core/time_windows.h"

namespace inquest {
namespace {

// Between two reports of a host, less than this is a restart.
constexpr Seconds kShortestAbsence = kMinute;

// The seconds beside an absence, whose addresses count as the host's.
constexpr Seconds kEdge = 5;

using Names = std::set<std::string, std::less<>>;
using NamesByName = std::map<std::string, Names, std::less<>>;
using Reports = std::map<std::string, AgentReport, std::less<>>;

struct Absence {
    std::string host;
    TimeRange range;  // From 0 before the host's first report, and to the end of time if no later one is known.
    Names addresses;  // That it alone had beside the absence.
    std::optional<Seconds> retired_since;

    bool is_before_first_report() const { return range.since == 0; }
    TimeRange edge() const {
        return is_before_first_report() ? TimeRange{range.until, range.until + kEdge}
                                        : TimeRange{std::max<Seconds>(range.since - kEdge, 0), range.since};
    }
    TimeRange within(TimeRange asked) const {
        return {std::max(range.since, asked.since), std::min(range.until, asked.until)};
    }
    void retire_at(Seconds time) { retired_since = std::min(retired_since.value_or(time), time); }
};

std::vector<Absence> absences_in(const std::vector<Coverage>& coverage, TimeRange range, Seconds now) {
    std::map<std::string_view, std::vector<const Coverage*>> by_host;
    for (const auto& interval : coverage) {
        by_host[interval.host].push_back(&interval);
    }
    std::vector<Absence> absences;
    for (auto& [host, intervals] : by_host) {
        std::ranges::sort(intervals, {}, [](const Coverage* interval) { return interval->range.since; });
        Seconds reached = 0;
        for (const Coverage* interval : intervals) {
            if (interval->range.since >= reached + kShortestAbsence) {
                absences.push_back({std::string(host), {reached, interval->range.since}});
            }
            reached = std::max(reached, interval->range.until);
        }
        if (reached + intervals.back()->resolution + kEdge <= now) {
            absences.push_back({std::string(host), {reached, kAllTime.until}});
        }
    }
    std::erase_if(absences, [&](const Absence& absence) { return absence.within(range).length() <= 0; });
    return absences;
}

// Coverage says nothing of the time after the range, in which a host may have come back.
void end_at_returns(std::vector<Absence>& absences, const History& history, const std::vector<Coverage>& coverage,
                    Seconds after) {
    std::set<std::pair<std::string_view, std::string_view>> watchers;
    for (const auto& interval : coverage) {
        watchers.emplace(interval.host, interval.source);
    }
    std::map<std::string, Seconds> returns;
    for (const auto& interval : history.coverage({after, kAllTime.until})) {
        if (interval.range.since >= after && watchers.contains({interval.host, interval.source})) {
            auto& time = returns.try_emplace(interval.host, interval.range.since).first->second;
            time = std::min(time, interval.range.since);
        }
    }
    for (auto& absence : absences) {
        if (const auto found = returns.find(absence.host); found != returns.end()) {
            absence.range.until = std::min(absence.range.until, found->second);
        }
    }
}

Seconds retirement_by_time(const Absence& absence, const AgentReport* report) {
    if (report == nullptr) {
        return absence.range.since + kSilentRetiresAfter;
    }
    // To stop the second agent of a name is the cure for it.
    if (report->status.stopping && !report->claimed_host.empty() && report->claimed_host != report->host) {
        return absence.range.since;
    }
    return std::max(absence.range.since, report->heard_ns / kNsPerSecond) +
           (report->status.stopping ? kStoppedRetiresAfter : kSilentRetiresAfter);
}

NamesByName holders_in(const History& history, TimeRange range, std::vector<Filter> where = {}) {
    const auto rows = history.scan({&addresses::dataset(), range, {"address", "host"}, std::move(where)}).rows();
    NamesByName holders;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        holders[std::string(rows.key(row, 0))].emplace(rows.key(row, 1));
    }
    return holders;
}

bool has_other_holder(const NamesByName& holders, std::string_view address, std::string_view host) {
    const auto found = holders.find(address);
    return found != holders.end() && found->second.size() > (found->second.contains(host) ? 1U : 0U);
}

// An address that two hosts have at once, such as a container bridge's, says nothing of who they are.
void read_own_addresses(std::span<Absence> absences, const History& history, const Reports& reports) {
    std::vector<TimeRange> edges(absences.size());
    std::ranges::transform(absences, edges.begin(), &Absence::edge);
    for (const auto window : windows_over(edges)) {
        const auto holders = holders_in(history, window);
        NamesByName by_host;
        for (const auto& [address, hosts] : holders) {
            std::ranges::for_each(hosts, [&](const std::string& host) { by_host[host].insert(address); });
        }
        std::multimap<std::string, TimeRange> present;
        for (const auto& interval : history.coverage(window)) {
            present.emplace(interval.host, interval.range);
        }
        for (auto& absence : absences) {
            if (!window.contains(absence.edge().since)) {
                continue;
            }
            const auto ran_beside_it = [&](const std::string& other) {
                const auto [first, last] = present.equal_range(other);
                return other != absence.host && std::any_of(first, last, [&](const auto& each) {
                           return each.second.contains(absence.edge().since + kEdge / 2);
                       });
            };
            absence.addresses = by_host[absence.host];
            std::erase_if(absence.addresses,
                          [&](const auto& address) { return std::ranges::any_of(holders.at(address), ran_beside_it); });
            // The one that the hub saw outlives bridges and temporary addresses.
            if (const auto report = reports.find(absence.host);
                report != reports.end() && absence.addresses.contains(report->second.address)) {
                absence.addresses = {report->second.address};
            }
        }
    }
}

// The first time in the range at which another host reports the address.
std::optional<Seconds> first_taken(const History& history, const std::string& address, const std::string& from,
                                   TimeRange range) {
    const Seconds step = range.length() > 2 * kHour ? kHour : range.length() > 2 * kMinute ? kMinute : 1;
    const auto scanned = history.scan({&addresses::dataset(), range, {"host"}, {{"address", {address}}}, step});
    for (const auto& [start, rows] : scanned.steps) {
        const std::size_t other = !rows.empty() && rows.key(0, 0) == from ? 1 : 0;
        if (other == rows.size()) {
            continue;
        }
        const TimeRange found{std::max(start, range.since), std::min(start + scanned.step, range.until)};
        if (step > 1 && found != range) {
            return first_taken(history, address, from, found);
        }
        // In minutes and hours, coverage still knows the second in which an agent started.
        Seconds started = found.until;
        for (const auto& interval : history.coverage(found)) {
            if (interval.host == rows.key(other, 0) && interval.range.overlaps(found)) {
                started = std::min(started, interval.range.since);
            }
        }
        return std::max(found.since, started);
    }
    return std::nullopt;
}

void retire_the_replaced(std::span<Absence> absences, const History& history, TimeRange range) {
    Filter wanted{"address"};
    std::multimap<std::string_view, const Absence*> left_behind;
    for (const auto& absence : absences) {
        for (const auto& address : absence.addresses) {
            wanted.values.push_back(address);
            if (!absence.is_before_first_report()) {
                left_behind.emplace(address, &absence);
            }
        }
    }
    if (wanted.values.empty()) {
        return;
    }
    // The last seconds of the range may still be on their way.
    const TimeRange lately{std::max<Seconds>(range.since - kMinute, 0), range.since + 1};
    const auto at_first = holders_in(history, lately, {wanted});
    const auto at_all = holders_in(history, {lately.since, range.until}, {wanted});

    const auto was_left_in = [&](const Absence& absence, const std::string& address, TimeRange when) {
        const auto [first, last] = left_behind.equal_range(address);
        return std::any_of(first, last, [&](const auto& each) {
            return each.second->host != absence.host && when.contains(each.second->range.since);
        });
    };
    const auto taken_at = [&](const Absence& absence, const std::string& address) -> std::optional<Seconds> {
        const auto [since, until] = absence.range;
        const bool is_held = has_other_holder(at_all, address, absence.host);
        if (absence.is_before_first_report()) {
            return is_held || was_left_in(absence, address, {0, until + kEdge}) ? std::optional(since) : std::nullopt;
        }
        if ((since <= lately.since && has_other_holder(at_first, address, absence.host)) ||
            was_left_in(absence, address, {since + 1, lately.until})) {
            return range.since;
        }
        return is_held ? first_taken(history, address, absence.host, absence.within({lately.since, range.until}))
                       : std::nullopt;
    };
    for (auto& absence : absences) {
        Seconds last_taken = absence.addresses.empty() ? kAllTime.until : 0;
        for (const auto& address : absence.addresses) {
            last_taken = std::max(last_taken, taken_at(absence, address).value_or(kAllTime.until));
        }
        absence.retire_at(last_taken);
    }
}

void cut_out(std::vector<Gap>& gaps, TimeRange cut) {
    std::vector<Gap> rest;
    for (const auto& gap : gaps) {
        const auto [since, until] = gap.range;
        for (const TimeRange part :
             {TimeRange{since, std::min(until, cut.since)}, TimeRange{std::max(since, cut.until), until}}) {
            if (part.length() > 0) {
                rest.emplace_back(gap).range = part;
            }
        }
    }
    gaps = std::move(rest);
}

}  // namespace

Retirements::Retirements(const History& history, const std::vector<Coverage>& coverage, TimeRange range, Seconds now) {
    range.until = std::min(range.until, now);
    auto absences = absences_in(coverage, range, now);
    if (absences.empty()) {
        return;
    }
    end_at_returns(absences, history, coverage, range.until);
    Reports reports;
    for (const auto& report : AgentReport::all_in(history)) {
        reports.emplace(report.host, report);
    }
    std::multimap<std::string, Seconds> declared;
    for (const auto& record : history.records(kRetiredRecords, kAllTime)) {
        declared.emplace(record.body, record.range.since);
    }

    for (auto& absence : absences) {
        const auto [first, last] = declared.equal_range(absence.host);
        if (std::any_of(first, last, [&](const auto& each) { return absence.range.contains(each.second); })) {
            absence.retire_at(absence.range.since);
        } else if (absence.range.until == kAllTime.until) {
            const auto found = reports.find(absence.host);
            const AgentReport* report = found == reports.end() ? nullptr : &found->second;
            const Seconds since = retirement_by_time(absence, report);
            absence.retire_at(since);
            if (since < range.until && (report == nullptr || !report->status.stopping)) {
                lapsed_.emplace(absence.host, since);
            }
        }
    }
    const auto undecided = std::ranges::partition(absences, [&](const Absence& absence) {
        return absence.retired_since.value_or(kAllTime.until) <= absence.within(range).since;
    });
    read_own_addresses(undecided, history, reports);
    retire_the_replaced(undecided, history, range);
    for (const auto& absence : absences) {
        if (const Seconds since = absence.retired_since.value_or(kAllTime.until); since < absence.within(range).until) {
            retired_.emplace(absence.host, TimeRange{since, absence.range.until});
        }
    }
}

bool Retirements::contains(std::string_view host, TimeRange range) const {
    const auto [first, last] = retired_.equal_range(host);
    return std::any_of(first, last, [&](const auto& each) {
        return each.second.since <= range.since && range.until <= each.second.until;
    });
}

std::vector<Gap> Retirements::gaps(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range,
                                   Seconds now) const {
    auto all = find_gaps(coverage, source, range, now);
    if (retired_.empty()) {
        return all;
    }
    std::vector<Gap> gaps;
    for (const auto& gap : all) {
        std::vector<Gap> parts{gap};
        const auto [first, last] = retired_.equal_range(gap.host);
        std::for_each(first, last, [&](const auto& each) { cut_out(parts, each.second); });
        gaps.insert(gaps.end(), parts.begin(), parts.end());
    }

    std::vector<Coverage> of_anybody;
    for (const auto& interval : coverage) {
        if (glob_matches(source, interval.source)) {
            of_anybody.push_back({std::string(source), interval.range, {}, {}, interval.resolution});
        }
    }
    auto unwatched = find_gaps(of_anybody, source, range, now);
    std::ranges::for_each(gaps, [&](const Gap& gap) { cut_out(unwatched, gap.range); });
    gaps.insert(gaps.end(), unwatched.begin(), unwatched.end());
    std::ranges::stable_sort(gaps, {}, [](const Gap& gap) { return gap.range.since; });
    return gaps;
}

std::vector<Gap> expected_gaps(const History& history, std::string_view source, TimeRange range, Seconds now) {
    auto coverage = history.coverage(range);
    std::erase_if(coverage, [&](const Coverage& interval) { return !glob_matches(source, interval.source); });
    return Retirements(history, coverage, range, now).gaps(coverage, source, range, now);
}

Record retirement_of(const History& history, const std::string& host, Seconds now) {
    Names known;
    Seconds last = 0;
    std::optional<bool> is_reporting;
    for (const auto& interval : history.coverage({now, kAllTime.until})) {
        known.insert(interval.host);
        last = interval.host == host ? std::max(last, interval.range.until) : last;
    }
    for (const auto& report : AgentReport::all_in(history)) {
        known.insert(report.host);
        is_reporting = report.host == host ? report.is_reporting(now) : is_reporting;
    }
    if (!known.contains(host)) {
        throw bad_input(fmt::format("there is no host '{}'", printable(host)),
                        suggest(host, std::vector<std::string>(known.begin(), known.end())));
    }
    if (is_reporting.value_or(last + kSilentAfter >= now)) {
        throw bad_input(fmt::format("{} is still reporting", printable(host)), "stop its agent first");
    }
    // A clock that was ahead has left coverage in the future.
    const Seconds at = std::max(now, last);
    return {std::string(kRetiredRecords), fmt::format("{}\n{}", host, at), {at, at + 1}, 1, host};
}

}  // namespace inquest
