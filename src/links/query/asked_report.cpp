#include "links/query/asked_report.h"

#include <fmt/core.h>

#include "base/units.h"
#include "core/unmatched.h"
#include "links/query/ledger_format.h"
#include "teams/owner_fields.h"
#include "traffic/model/datasets.h"
#include "traffic/model/filters.h"

namespace inquest {
namespace {

namespace basis = ledger::basis;

constexpr auto kBases = std::to_array<std::string_view>(
    {basis::kNfs, basis::kEndUser, basis::kService, basis::kInitiator, basis::kServer, basis::kSender, basis::kRelay,
     basis::kPublisher, basis::kUnwatched, basis::kNoOwner});

LinkPeriod as_one_step(const LinkReport& report) {
    const auto& parts = report.periods;
    // The sum takes every inner edge as cancelled, but the two outermost still lie between steps.
    const auto edge_bytes =
        parts.begin()->second.inner_edge_bytes + (parts.size() > 1 ? parts.rbegin()->second.inner_edge_bytes : 0);
    auto sum = report.total();
    sum.inner_edge_bytes = edge_bytes;
    sum.balance.uncertainty_bytes += edge_bytes;
    return sum;
}

}  // namespace

LinkReport asked_report(const LinkInput& input, const Query& query, const LinkConfig& link, LinkSeconds seconds) {
    const Seconds common_step = query.utc_offsets.common_step(query.every);
    auto report = report_on(input, link, query.range, common_step, seconds);
    if (common_step == query.every) {
        return report;
    }
    const auto offsets = report.watch.step == common_step ? query.utc_offsets : query.utc_offsets.in_whole_hours();
    std::map<Seconds, std::map<Seconds, LinkPeriod>> by_step;
    for (auto& [start, period] : std::exchange(report.periods, {})) {
        by_step[offsets.step_around(start, query.every).since].emplace(start, std::move(period));
    }
    std::map<Seconds, LinkPeriod> steps;
    for (auto& [start, parts] : by_step) {
        report.periods = std::move(parts);
        steps.emplace(start, as_one_step(report));
    }
    report.periods = std::move(steps);
    report.watch.step = query.every;
    return report;
}

TimeRange without_unjoined(const History& history, const Network& network, TimeRange range, Seconds now) {
    constexpr std::uint64_t kRowsOfLargeFleet = 20'000;
    constexpr Seconds kLongestWait = 3 * kMinute;
    if (network.links.empty() || range.until <= now - kLongestWait) {
        return range;
    }
    LedgerHead newest;
    for (const Seconds unit : {Seconds{1}, kMinute}) {
        for (const auto& summary :
             history.summaries({ledger_series(network.links.front()), unit, {now - kLongestWait, now}})) {
            if (const auto head = LedgerHead::of(summary); head && head->range.until > newest.range.until) {
                newest = *head;
            }
        }
    }
    const TimeRange joined{range.since, std::min(range.until, newest.range.until)};
    const bool keeps_most = 2 * joined.length() > std::min(range.until, now) - range.since && joined.length() > 0;
    if (newest.fleet_rows < kRowsOfLargeFleet || !keeps_most) {
        return range;
    }
    // If most agents have not reported since, little waits to be joined, and their silence must show.
    const auto agents_at = [&](Seconds time) {
        return std::ranges::count_if(history.coverage({time, time + 1}), [&](const Coverage& interval) {
            return interval.source == traffic::kSource && interval.problem.empty() && interval.range.contains(time);
        });
    };
    return 2 * agents_at(newest.range.until) > agents_at(newest.range.until - 1) ? joined : range;
}

Table answer_for_joined(const QueryInput& input, Table (*answer)(const QueryInput&)) {
    Query query = input.query;
    query.range = without_unjoined(whole_of(input.history), input.config.get<Network>(), query.range, query.now);
    auto table = answer({query, input.history, input.config});
    if (const Seconds left_out = std::min(input.query.range.until, query.now) - query.range.until; left_out > 0) {
        table.notes.push_back(
            fmt::format("the range ends {} early: the hub has not joined that time yet", format_seconds(left_out)));
    }
    return table;
}

void check_entry_filters(Table& table, const QueryInput& input, const LinkReport& report) {
    const auto& where = input.query.where;
    const auto texts_of = [&](const std::string& field) {
        Texts texts;
        for (const auto& [start, period] : report.periods) {
            texts.merge(texts_in(regroup(period.entries, {field}, {}, report.fields), field));
            texts.merge(texts_in(regroup(period.uncounted, {field}, {}, report.fields), field));
        }
        return texts;
    };
    traffic::check_filters(where, input.config, texts_of);
    check_owner_filters(table, input);
    check_values(where, "basis", {kBases.begin(), kBases.end()});
    std::vector<std::string> services;
    for (const auto& service : input.config.get<Network>().services) {
        services.push_back(service.name);
    }
    // A service may be named after another team's program.
    if (input.history.limit() == nullptr) {
        check_values(where, "service", services);
        check_values(where, "peer_service", services);
    }
    std::vector<std::string> classes;
    for (const auto& link : input.config.get<Network>().links) {
        std::ranges::transform(link.classes, std::back_inserter(classes), &TrafficClass::name);
    }
    check_values(where, "class", classes);

    const bool found = !table.rows.empty() || std::ranges::any_of(report.periods, [&](const auto& period) {
        return !regroup(period.second.uncounted, {}, where, report.fields).empty();
    });
    note_unmatched(table, where, found, texts_of);
}

}  // namespace inquest
