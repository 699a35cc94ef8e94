#include "links/query/asked_report.h"

#include "core/unmatched.h"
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

void check_entry_filters(Table& table, const QueryInput& input, const LinkReport& report) {
    const auto& where = input.query.where;
    const auto texts_of = [&](const std::string& field) {
        Texts texts;
        for (const auto& [start, period] : report.periods) {
            texts.merge(texts_in(period.entries, field));
            texts.merge(texts_in(period.uncounted, field));
        }
        return texts;
    };
    traffic::check_filters(where, input.config, texts_of);
    check_values(where, "basis", {kBases.begin(), kBases.end()});
    std::vector<std::string> services;
    for (const auto& service : input.config.get<Network>().services) {
        services.push_back(service.name);
    }
    check_values(where, "service", services);
    check_values(where, "peer_service", services);
    std::vector<std::string> classes;
    for (const auto& link : input.config.get<Network>().links) {
        std::ranges::transform(link.classes, std::back_inserter(classes), &TrafficClass::name);
    }
    check_values(where, "class", classes);

    const bool found = !table.rows.empty() || std::ranges::any_of(report.periods, [&](const auto& period) {
        return !regroup(period.second.uncounted, {}, where).empty();
    });
    note_unmatched(table, where, found, texts_of);
}

}  // namespace inquest
