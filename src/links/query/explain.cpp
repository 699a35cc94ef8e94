#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/select.h"
#include "core/tabulate.h"
#include "links/ledger/changes.h"
#include "links/query/asked_report.h"
#include "links/query/claim.h"
#include "links/query/comparison.h"
#include "links/query/health.h"
#include "links/query/link_tables.h"
#include "links/query/links.h"
#include "links/query/slice_reader.h"
#include "links/query/story.h"
#include "links/query/unwatched_section.h"
#include "teams/owner_fields.h"

namespace inquest {
namespace {

// A sum is compared with the one before, host by host.
LinkInput explain_input(const QueryInput& input) {
    auto detail = Detail::of(input.query);
    if (input.query.every == 0) {
        detail.keys.emplace(kHostKey);
    }
    return link_input(input, std::move(detail));
}

std::string member_name(const LinkMember& member) {
    return fmt::format("{} of {}", member.interface, member.switch_name);
}

std::string describe_load(const LinkConfig& link, const LinkReport& report, const LinkPeriod& total) {
    const auto& balance = total.balance;
    const auto rate = balance.bits_per_second();
    if (!rate && report.unwatched && !report.unwatched->pairs.empty()) {
        return fmt::format("Only flow records tell of {} in this time.", link.name);
    }
    if (!rate) {
        return balance.is_routed() ? fmt::format("Nothing is known of {} in this time.", link.name)
                                   : fmt::format("What {} carried is unknown.", link.name);
    }
    auto text = fmt::format("{} carried {}", link.name, format_bits_per_second(std::round(*rate)));
    if (const auto capacity = report.capacities.link; capacity > 0) {
        text += fmt::format(", {:.0f}% of its {}", 100 * *rate / *capacity, format_bits_per_second(*capacity));
    }
    if (!balance.switch_bytes) {
        return text + ", as far as agents saw. No switch's count checks that.";
    }
    text += ".";
    if (const auto share = balance.explained_share(); share && balance.unexplained_bytes() >= 0) {
        text += fmt::format(" The rows explain {:.1f}% of that.", 100 * *share);
    } else if (share) {
        text += fmt::format(" The rows agree with that to {:.1f}%.", 100 * *share);
    }
    if (const auto member = report.full_member(total)) {
        text += fmt::format(" Its member {} is full, at {:.0f}%.", member_name(link.members[*member]),
                            100 * report.use_of_member(total, *member).value_or(0));
    }
    return text;
}

void add_members(Table& table, const LinkConfig& link, const LinkReport& report, const LinkPeriod& total) {
    using enum Column::Kind;
    if (total.members.size() < 2) {
        return;
    }
    Table section{.name = "members", .title = "Its members:"};
    for (std::size_t i = 0; i < link.members.size(); ++i) {
        const MemberCount& counted = total.members[i];
        std::vector<Figure> figures{{{"switch"}, link.members[i].switch_name},
                                    {{"interface"}, link.members[i].interface},
                                    {{"bytes", bytes}, static_cast<std::int64_t>(counted.bytes)}};
        std::ranges::copy_if(load_figures({total.balance.seconds, counted.bytes}, report.capacities.members[i]),
                             std::back_inserter(figures),
                             [](const Figure& figure) { return figure.column.name != "explained"; });
        figures.push_back({{"discards", count}, static_cast<std::int64_t>(counted.discards)});
        add_row(section, figures);
    }
    table.sections.push_back(std::move(section));
}

void add_summary(Table& table, const LinkReport& report, const LinkPeriod& total) {
    using enum Column::Kind;
    table.summary.push_back({{"since", time, true}, total.range.since});
    table.summary.push_back({{"until", time, true}, total.range.until});
    table.summary.push_back({{"seconds", seconds, true}, total.balance.seconds});
    for (const auto& figure : sum_figures(total.balance)) {
        table.summary.push_back(figure);
    }
    for (auto figure : load_figures(total.balance, report.capacities.link)) {
        figure.column.detail = true;
        table.summary.push_back(figure);
    }
    const auto discards = static_cast<std::int64_t>(total.discards());
    table.summary.push_back({{"discards", count, discards == 0}, total.balance.switch_bytes ? Cell(discards) : Cell{}});
}

void add_health(Table& table, const LinkConfig& link, const LinkReport& report, const LinkPeriod& total,
                const LinkHealth& health) {
    const auto figures = figures_of(health, report, total);
    for (auto figure : figures.figures()) {
        figure.column.detail = figure.value == Cell{};
        table.summary.push_back(figure);
    }
    const auto& trouble = health.trouble;
    if (trouble && (!trouble->victims.empty() || trouble->kind != Trouble::Kind::full)) {
        table.title += " " + story_of(link.name, *trouble);
        const auto offered = total.entries.total(ledger::offered_bytes);
        if (const auto unknown = offered - total.entries.total(ledger::judged_bytes); unknown > offered / 20) {
            table.notes.push_back(fmt::format("more may have been hurt: the loss is unknown for {} of the rows",
                                              format_bytes(static_cast<double>(unknown))));
        }
    } else if (figures.full_seconds > 0 && figures.full_seconds < total.balance.seconds) {
        table.title += fmt::format(" It was full for {}.", format_seconds(figures.full_seconds.value_or(0)));
    }
    if (health.full_step > 1 && figures.full_seconds > 0) {
        table.notes.push_back(fmt::format("full_seconds counts whole steps of {}", format_seconds(health.full_step)));
    }
}

// `by_flows` are the bytes that flow records give to pairs of addresses.
void add_verdict(Table& table, const ledger::Balance& balance, double by_flows) {
    const auto unexplained = static_cast<double>(balance.unexplained_bytes().value_or(0));
    const double negligible = ledger::kNegligibleShare * static_cast<double>(balance.switch_bytes.value_or(0));
    const auto uncertainty = static_cast<double>(balance.uncertainty_bytes);
    if (unexplained > std::max(negligible, uncertainty)) {
        table.notes.push_back(fmt::format(
            "no agent saw {}: {}", format_bytes(unexplained),
            by_flows > unexplained / 2 ? "the flow records show where most of it went"
                                       : "look for hosts without an agent, or for sites missing from `carries`"));
    } else if (-unexplained > std::max(negligible, uncertainty)) {
        table.notes.push_back(fmt::format(
            "agents saw {} more than the switch: check the link's interface, direction, carries and framing_bytes",
            format_bytes(-unexplained)));
    }
}

Table steps_section(const LinkReport& report) {
    Table section{.name = "steps", .title = "The sum in each step:"};
    for (const auto& [start, period] : report.periods) {
        auto figures = sum_figures(period.balance);
        figures.insert(figures.begin(), {{{"time", Column::Kind::time}, start},
                                         {{"seconds", Column::Kind::seconds}, period.balance.seconds}});
        add_row(section, figures);
    }
    return section;
}

std::string describe_left_out(const ledger::Names& hosts) {
    constexpr std::size_t kMostListed = 5;
    const std::vector<std::string> first(hosts.begin(), std::next(hosts.begin(), std::min(hosts.size(), kMostListed)));
    return fmt::format("not compared, since they were not watched for most of both periods: {}{}", join(first, ", "),
                       hosts.size() > kMostListed ? fmt::format(" and {} more hosts", hosts.size() - kMostListed) : "");
}

void add_changes(Table& table, const QueryInput& input, const LinkConfig& link, const LinkReport& report,
                 const LinkPeriod& total, std::vector<std::string> by) {
    using enum Column::Kind;
    const Query& query = input.query;
    const TimeRange earlier{std::max<Seconds>(0, total.range.since - total.range.length()), total.range.since};
    if (earlier.length() <= 0) {
        return;
    }
    const auto before = report_on(explain_input(input), link, earlier, 0,
                                  report.rests_on_switch ? LinkSeconds::counted : LinkSeconds::all);
    const auto compared = compare(before, report);
    if (compared.before.seconds == 0) {
        table.notes.emplace_back("no agent watched the period before, so nothing says what changed");
        return;
    }
    if (query.by.empty()) {
        std::erase_if(by, [](const std::string& field) { return field == "basis" || field == "unwatched_peer"; });
    }
    const auto earlier_rows = regroup(compared.before.entries, by, query.where, before.fields);
    const auto later_rows = regroup(compared.after.entries, by, query.where, report.fields);
    auto changes = ledger::changes_between(earlier_rows, compared.before.seconds, later_rows, compared.after.seconds);
    const auto left_out =
        distinct_keys(regroup(compared.left_out, {std::string(kHostKey)}, query.where, report.fields), kHostKey);
    changes.resize(query.limit == 0 ? changes.size() : std::min(changes.size(), query.limit));

    Table section{.name = "changes", .range = before.watch.range, .gaps = before.gaps};
    const auto against = fmt::format("from the previous {}", format_seconds(before.watch.range.length()));
    section.title = changes.empty() ? "Little changed " + against + "." : "Changes " + against + ":";
    if (!left_out.empty()) {
        section.notes.push_back(describe_left_out(left_out));
        if (earlier_rows.empty() && later_rows.empty()) {
            section.title = "What changed " + against + " is unknown.";
        }
    }
    for (const auto& change : changes) {
        std::vector<Figure> figures{{{"change"}, std::string(ledger::name_of(change.kind))}};
        for (std::size_t i = 0; i < by.size(); ++i) {
            figures.push_back({key_column(by[i]), key_cell(key_column(by[i]), change.keys[i])});
        }
        figures.insert(figures.end(),
                       {{{"before_bits_per_second", bits_per_second}, change.before.bits_per_second},
                        {{"bits_per_second", bits_per_second}, change.after.bits_per_second},
                        {{"before_retransmits", count}, static_cast<std::int64_t>(change.before.retransmits)},
                        {{"retransmits", count}, static_cast<std::int64_t>(change.after.retransmits)}});
        add_row(section, figures);
    }
    table.sections.push_back(std::move(section));
}

// A switch that is overloaded may stop answering just when it matters, so those seconds must not go unseen.
void add_uncounted(Table& table, const Query& query, const LinkReport& report, const LinkPeriod& total,
                   const std::vector<std::string>& by) {
    if (!report.has_switch_gaps() || total.uncounted.empty()) {
        return;
    }
    auto section = entry_table(query, by, report, total.uncounted);
    section.name = "uncounted";
    section.title = "Outside that sum, while the switch gave no count:";
    table.sections.push_back(std::move(section));
}

// A series is made without flow records, which may tell more of what is unknown.
Claim best_claim(const QueryInput& input, const LinkConfig& link, const LinkReport& report, const LinkPeriod& total) {
    auto claim = claim_about(report, total);
    if (claim.kind != Claim::Kind::unproven || report.watch.step == 0 ||
        !has_flow_records(input.config.get<Network>(), report.watch)) {
        return claim;
    }
    const auto whole =
        report_on(link_input(input, Detail::of_users()), link, report.watch.range, 0, LinkSeconds::counted);
    return claim_about(whole, whole.total());
}

Table answer_explain(const QueryInput& input) {
    const Query& query = input.query;
    const auto& link = link_named(input.config.get<Network>(), query.subject);
    return explanation(input, link, asked_report(explain_input(input), query, link, LinkSeconds::counted));
}

}  // namespace

Table explanation(const QueryInput& input, const LinkConfig& link, const LinkReport& report) {
    const Query& query = input.query;
    const auto total = report.total();
    const auto by = link_fields(input, report);

    auto table = entry_table(query, by, report);
    check_entry_filters(table, input, report);
    const auto claim = best_claim(input, link, report, total);
    table.title = describe_load(link, report, total) + (claim.sentence.empty() ? "" : " " + claim.sentence);
    add_summary(table, report, total);
    table.summary.push_back(largest_user_figure(claim, true));
    const auto health = health_of(explain_input(input), link, report);
    add_health(table, link, report, total, health);
    add_members(table, link, report, total);
    if (query.every > 0) {
        table.sections.push_back(steps_section(report));
    } else {
        table.range = total.range;
        if (report.unwatched) {
            table.sections.push_back(unwatched_section(*report.unwatched, query.limit));
        }
        add_uncounted(table, query, report, total, by);
        if (claim.trusts_rows()) {
            add_changes(table, input, link, report, total, by);
        }
    }
    auto hurt = hurt_section(health.trouble, query);
    table.sections.insert(hurt.rows.empty() ? table.sections.end() : table.sections.begin(), hurt);
    table.sections.push_back(subscribers_section(report.subscribers, query));
    if (total.balance.switch_bytes && total.balance.seconds < report.watch.range.length()) {
        table.notes.push_back(fmt::format("the sum is about the {} of the range that the switch has counted",
                                          format_seconds(total.balance.seconds)));
    }
    if (!query.where.empty()) {
        table.notes.emplace_back(
            "--where filters the rows; the first sentences and the sum still cover the whole link");
    }
    add_verdict(table, total.balance, report.unwatched ? static_cast<double>(report.unwatched->paired_bytes()) : 0);
    add_link_caveats(table, query, report);
    return table;
}

QueryKind explain_query() {
    return {.name = "explain",
            .summary = "Who fills a link, checked against its switch, and what changed",
            .subject = "LINK",
            .fields = with_owner_fields(ledger::entries().keys),
            .can_be_limited = true,
            .answer = [](const QueryInput& input) { return answer_for_joined(input, answer_explain); }};
}

}  // namespace inquest
