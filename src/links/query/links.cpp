#include "links/query/links.h"

#include <algorithm>

#include "core/select.h"
#include "core/unmatched.h"
#include "links/query/asked_report.h"
#include "links/query/health.h"
#include "links/query/link_tables.h"
#include "links/query/many_links.h"

namespace inquest {
namespace {

std::vector<Figure> link_row(const LinkConfig& link, const LinkReport& report, const LinkHealth& health, Seconds start,
                             const LinkPeriod& period, bool has_bundles) {
    using enum Column::Kind;
    std::vector<Figure> figures{{{"link"}, link.name}};
    if (report.watch.step > 0) {
        figures.insert(figures.begin(), {{"time", time}, start});
    }
    for (const auto& figure : load_figures(period.balance, report.capacities.link)) {
        figures.push_back(figure);
    }
    const auto member = report.fullest_member(period);
    const auto member_use = member ? report.use_of_member(period, *member) : std::nullopt;
    figures.push_back({{"member_use", share, !has_bundles}, member_use ? Cell(*member_use) : Cell{}});
    std::ranges::copy(figures_of(health, report, period).figures(), std::back_inserter(figures));
    figures.push_back(largest_user_figure(claim_about(report, period), false));
    // One that has stopped is not reporting, whatever it said earlier in the period.
    const Seconds end =
        std::min(report.watch.settled, report.watch.step > 0 ? period.range.until : report.watch.range.until);
    const auto& agents = report.watch.agents;
    const std::int64_t reporting = std::count_if(agents.begin(), agents.end(), [&](const auto& agent) {
        return agent.second.seconds_in({end - 1, std::max(end, period.range.until)}) > 0;
    });
    const std::int64_t expected = std::ranges::count_if(agents, [&](const auto& agent) {
        return agent.second.covers({end - 1, end}) || !report.watch.retirements.contains(agent.first, {end - 1, end});
    });
    figures.push_back({{"agents_reporting", count}, reporting});
    figures.push_back({{"agents", count}, expected});
    figures.push_back({{"seconds", seconds, true}, period.balance.seconds});
    for (auto figure : sum_figures(period.balance)) {
        figure.column.detail = figure.column.name != "unexplained_bytes";
        figures.push_back(figure);
    }
    return figures;
}

Table answer_links(const QueryInput& input) {
    const Query& query = input.query;
    check_fields(query.by, query.where, {"link"});
    Table table{.range = query.range, .columns = {{"link"}}};
    const bool has_bundles = std::ranges::any_of(input.config.get<Network>().links,
                                                 [](const LinkConfig& link) { return link.members.size() > 1; });
    const auto names_of = texts_among(input.config.get<Network>().links,
                                      [](const LinkConfig& link, const std::string&) { return link.name; });
    const auto names = names_of("link");
    check_values(query.where, "link", {names.begin(), names.end()});
    auto links = input.config.get<Network>().links;
    std::erase_if(links, [&](const LinkConfig& link) {
        return !std::ranges::all_of(query.where, [&](const Condition& each) { return each.accepts(link.name); });
    });
    const ManyLinks many(input, links.size());
    for (const auto& link : links) {
        const auto report = asked_report(many.input, query, link, LinkSeconds::counted);
        const auto health = health_of(many.input, link, report);
        for (const auto& [start, period] : report.periods) {
            add_row(table, link_row(link, report, health, start, period, has_bundles));
        }
        table.range = report.watch.range;
        if (query.every > 0) {
            table.summary = {{{"step_seconds", Column::Kind::seconds, true}, report.watch.step}};
        }
        add_link_caveats(table, query, report);
    }
    if (query.every > 0) {
        std::stable_sort(table.rows.begin(), table.rows.end(),
                         [](const auto& a, const auto& b) { return a[0] < b[0]; });
    }
    note_unmatched(table, query.where, !table.rows.empty(), names_of);
    if (names.empty()) {
        table.notes.emplace_back("the configuration has no [[link]] section");
    }
    return table;
}

Table answer_who(const QueryInput& input) {
    const Query& query = input.query;
    const auto& link = link_named(input.config.get<Network>(), query.option("link"));
    const auto report = asked_report(link_input(input, Detail::of(query)), query, link, LinkSeconds::all);
    auto table = entry_table(query, link_fields(input, report), report);
    check_entry_filters(table, input, report);
    const auto shown = regroup(report.total().entries, {}, query.where, report.fields);
    for (const auto measure : {ledger::bytes, ledger::offered_bytes}) {
        table.summary.push_back({{ledger::entries().measures[measure].name, Column::Kind::bytes},
                                 static_cast<std::int64_t>(shown.total(measure))});
    }
    add_link_caveats(table, query, report);
    return table;
}

}  // namespace

Table who_on_link(const QueryInput& input) {
    return answer_for_joined(input, answer_who);
}

QueryKind links_query() {
    return {.name = "links",
            .summary = "How full each link is, and how much of that the agents explain",
            .fields = {"link"},
            .can_be_limited = true,
            .answer = [](const QueryInput& input) { return answer_for_joined(input, answer_links); }};
}

}  // namespace inquest
