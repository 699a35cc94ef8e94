#include "fleet/hosts.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "core/agents.h"
#include "core/health_data.h"
#include "core/retirement.h"
#include "core/select.h"
#include "core/unmatched.h"
#include "store/store_notices.h"

namespace inquest {
namespace {

constexpr std::size_t kMostHostsInNotes = 10;
constexpr std::string_view kRetired = "retired";

const std::vector<std::string>& host_fields() {
    static const std::vector<std::string> fields{"host", "state", "version", "commit", "address"};
    return fields;
}

struct HostHealth {
    std::string name;
    std::optional<AgentReport> report;
    std::optional<Seconds> data_until;
    std::uint64_t losses = 0;
    Seconds gap_seconds = 0;
    std::string state;
    bool shares_a_name = false;

    std::string field(std::string_view which) const {
        if (which == "host" || which == "state") {
            return which == "host" ? name : state;
        }
        if (!report) {
            return "";
        }
        return which == "version"  ? report->status.version
               : which == "commit" ? report->status.commit
                                   : report->address;
    }

    bool has_wrong_clock() const {
        return state != kRetired && report && report->status.skew && report->status.skew->is_troublesome();
    }

    bool is_well() const {
        return state == "reporting" && losses == 0 && !has_wrong_clock() && !shares_a_name &&
               (!report || report->status.store_problem.empty());
    }
};

// An agent's own store holds no reports: there, the newest data speaks for it.
std::string state_of(const HostHealth& host, Seconds now) {
    if (host.report && host.report->status.stopping) {
        return "stopped";
    }
    const Seconds due = host.report ? host.report->heard_ns / kNsPerSecond + host.report->status.resolution
                                    : host.data_until.value_or(0);
    return due + kSilentAfter < now ? "silent" : "reporting";
}

// Each host's coverage by the first of `sources` that it has, unless that one has stopped and a later one goes on.
std::vector<Coverage> agents_coverage(const History& history, const HostSources& sources, TimeRange range) {
    auto coverage = history.coverage(range);
    std::map<std::string, std::map<std::string, Seconds>> reached;  // By source and host.
    for (const auto& interval : coverage) {
        auto& until = reached[interval.source][interval.host];
        until = std::max(until, std::min(interval.range.until, range.until));
    }
    std::map<std::string, std::string> chosen;
    for (const auto& source : sources) {
        for (const auto& [host, until] : reached[source]) {
            auto& choice = chosen.try_emplace(host, source).first->second;
            choice = until > reached[choice][host] + kSilentAfter ? source : choice;
        }
    }
    std::erase_if(coverage, [&](const Coverage& interval) { return chosen[interval.host] != interval.source; });
    return coverage;
}

std::map<std::string, HostHealth> known_hosts(const History& history, const HostSources& sources, Seconds now) {
    std::map<std::string, HostHealth> hosts;
    const TimeRange present{now - 1, now};
    const auto coverage = agents_coverage(history, sources, {present.since, kAllTime.until});
    for (const auto& interval : coverage) {
        auto& until = hosts[interval.host].data_until;
        until = std::max(until.value_or(0), interval.range.until);
    }
    const auto reports = AgentReport::all_in(history);
    for (const auto& report : reports) {
        hosts[report.host].report = report;
        hosts[report.host].shares_a_name = report.shares_a_name(reports, now);
    }
    const Retirements retirements(history, coverage, present, now);
    for (auto& [name, host] : hosts) {
        host.name = name;
        host.state = state_of(host, now);
        if (!(host.report && host.report->is_reporting(now)) && retirements.contains(name, present)) {
            host.state = kRetired;
        }
    }
    return hosts;
}

// Sums each host's losses, and returns them by cause.
Table losses_of(std::map<std::string, HostHealth>& hosts, const QueryInput& input) {
    const auto lost =
        input.history
            .scan({.dataset = &losses::dataset(), .range = input.query.range, .by = {"host", "source", "what"}})
            .rows();
    Table table{.name = "losses",
                .title = "Losses",
                .columns = {{"host"}, {"source"}, {"count", Column::Kind::count}, {"what"}}};
    for (std::size_t row = 0; row < lost.size(); ++row) {
        if (const auto host = hosts.find(std::string(lost.key(row, 0))); host != hosts.end()) {
            host->second.losses += lost.value(row, 0);
            table.rows.push_back({host->first, std::string(lost.key(row, 1)),
                                  static_cast<std::int64_t>(lost.value(row, 0)), std::string(lost.key(row, 2))});
        }
    }
    std::ranges::sort(table.rows);
    return table;
}

std::vector<Gap> gaps_of(std::map<std::string, HostHealth>& hosts, const QueryInput& input,
                         const HostSources& sources) {
    const auto& query = input.query;
    const auto coverage = agents_coverage(input.history, sources, query.range);
    auto gaps = Retirements(input.history, coverage, query.range, query.now)
                    .gaps(coverage, coverage.empty() ? sources.front() : "*", query.range, query.now);
    std::erase_if(gaps, [&](const Gap& gap) { return !gap.host.empty() && !hosts.contains(gap.host); });
    for (const auto& gap : gaps) {
        if (!gap.host.empty()) {
            hosts[gap.host].gap_seconds += gap.range.length();
        }
    }
    return gaps;
}

std::vector<Cell> host_row(const HostHealth& host) {
    const auto& report = host.report;
    const auto skew = report ? report->status.skew : std::nullopt;
    return {host.name,
            host.state,
            report ? Cell(report->status.version) : Cell(),
            report ? Cell(report->heard_ns / kNsPerSecond) : Cell(),
            host.data_until ? Cell(*host.data_until) : Cell(),
            skew ? Cell(static_cast<double>(skew->ahead_ns) / 1e6) : Cell(),
            skew ? Cell(static_cast<double>(skew->error_ns) / 1e6) : Cell(),
            static_cast<std::int64_t>(host.losses),
            host.gap_seconds,
            report ? Cell(report->status.resolution) : Cell(),
            report ? Cell(report->address) : Cell(),
            host.field("commit").empty() ? Cell() : Cell(host.field("commit"))};
}

// The rest of the hosts, as one row with their sums.
HostHealth sum_of_hosts(std::span<const HostHealth> rest) {
    HostHealth sum{.name = std::string(kOther), .state = counted(rest.size(), "host")};
    for (const auto& host : rest) {
        sum.losses += host.losses;
        sum.gap_seconds += host.gap_seconds;
    }
    return sum;
}

void note_troubles(Table& table, std::span<const HostHealth> hosts) {
    for (const auto& host : hosts) {
        if (host.report && host.shares_a_name) {
            table.notes.push_back(host.report->describe_shared_name());
        }
        if (host.report && !host.report->status.store_problem.empty()) {
            table.notes.push_back(host.report->describe_store_problem());
        }
    }
}

Table answer_hosts(const QueryInput& input, const HostSources& sources) {
    const auto& query = input.query;
    check_fields(query.by, query.where, host_fields());
    if (query.every > 0 || (!query.by.empty() && query.by != std::vector<std::string>{"host"})) {
        throw bad_input("hosts has one row for each host, and takes neither --by nor --every");
    }
    const auto all_hosts = known_hosts(input.history, sources, query.now);
    const auto unfiltered =
        texts_among(all_hosts, [](const auto& entry, const std::string& field) { return entry.second.field(field); });
    check_values(query.where, "state", {"reporting", "silent", "stopped", "retired"});
    const bool lists_retired = std::ranges::any_of(query.where, [](const Condition& condition) {
        return !condition.negated && (condition.field == "state" || condition.field == kHostKey);
    });
    auto hosts = all_hosts;
    std::erase_if(hosts, [&](const auto& entry) {
        const HostHealth& host = entry.second;
        return (host.state == kRetired && !lists_retired && host.data_until <= query.range.since) ||
               !std::ranges::all_of(query.where, [&](const auto& c) { return c.accepts(host.field(c.field)); });
    });

    using enum Column::Kind;
    Table table{.range = query.range,
                .columns = {{"host"},
                            {"state"},
                            {"version"},
                            {"last_report", time},
                            {"data_until", time, true},
                            {"skew_ms", milliseconds},
                            {"skew_error_ms", milliseconds, true},
                            {"losses", count},
                            {"gap_seconds", seconds},
                            {"resolution_seconds", seconds, true},
                            {"address", text, true},
                            {"commit"}},
                .gaps = gaps_of(hosts, input, sources)};
    note_unmatched(table, query.where, !hosts.empty(), unfiltered);
    if (auto lost = losses_of(hosts, input); !lost.rows.empty()) {
        table.sections.push_back(std::move(lost));
    }

    std::vector<HostHealth> ordered;
    ordered.reserve(hosts.size());
    for (auto& [name, host] : hosts) {
        ordered.push_back(std::move(host));
    }
    std::ranges::stable_sort(ordered, {}, &HostHealth::is_well);
    table.summary.push_back({{"hosts", count}, std::ssize(ordered)});
    for (const auto* state : {"reporting", "silent", "stopped"}) {
        table.summary.push_back({{state, count}, std::ranges::count(ordered, state, &HostHealth::state)});
    }
    if (const auto retired = std::ranges::count(ordered, kRetired, &HostHealth::state); retired > 0) {
        table.summary.push_back({{std::string(kRetired), count}, retired});
    }
    if (const auto wrong = std::ranges::count_if(ordered, &HostHealth::has_wrong_clock); wrong > 0) {
        table.notes.push_back(fmt::format("clocks more than a second from the hub's: {}; check NTP there", wrong));
    }
    note_troubles(table, std::span(ordered).first(std::min(ordered.size(), kMostHostsInNotes)));
    for (const auto& notice : read_notices(input.history)) {
        table.notes.push_back(notice.text);
    }
    if (query.limit > 0 && ordered.size() > query.limit) {
        ordered[query.limit] = sum_of_hosts(std::span(ordered).subspan(query.limit));
        ordered.resize(query.limit + 1);
    }
    std::ranges::transform(ordered, std::back_inserter(table.rows), host_row);
    return table;
}

}  // namespace

std::map<std::string, std::size_t> count_agents(const History& history, const HostSources& sources, Seconds now) {
    std::map<std::string, std::size_t> counts{{"silent", 0}};
    for (const auto& [name, host] : known_hosts(history, sources, now)) {
        ++counts[host.state];
    }
    counts.erase(std::string(kRetired));
    return counts;
}

QueryKind hosts_query(const HostSources& sources) {
    return {.name = "hosts",
            .summary = "Each agent's version, last report, clock skew and losses, those in trouble first",
            .fields = host_fields(),
            .answer = [sources](const QueryInput& input) { return answer_hosts(input, sources); }};
}

}  // namespace inquest
