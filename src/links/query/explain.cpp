#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/select.h"
#include "core/tabulate.h"
#include "links/ledger/changes.h"
#include "links/query/link_tables.h"
#include "links/query/links.h"

namespace inquest {
namespace {

// Less than this of the switch's count is not worth a remark, even where it exceeds the uncertainty.
constexpr double kNegligibleShare = 0.01;

std::string headline(const LinkConfig& link, const LinkReport& report, const ledger::Balance& balance) {
    const auto rate = balance.bits_per_second();
    if (!rate) {
        return fmt::format("Nothing is known of {} in this time.", link.name);
    }
    auto text = fmt::format("{} carried {}", link.name, format_bits_per_second(std::round(*rate)));
    if (const auto capacity = report.capacities.link; capacity > 0) {
        text += fmt::format(", {:.0f}% of its {}", 100 * *rate / *capacity, format_bits_per_second(*capacity));
    }
    if (!balance.switch_bytes) {
        return text + ", as far as agents saw. No switch's count checks that.";
    }
    const auto share = balance.explained_share();
    return text + (share ? fmt::format(". The rows explain {:.1f}% of that.", 100 * *share) : ".");
}

// Whatever the rows were grouped or chosen by, this is about the whole link.
std::string heaviest_user(const LinkPeriod& total) {
    const auto users = regroup(total.entries, {"user"}, {});
    const auto bytes_of = [&](std::size_t row) { return users.value(row, ledger::bytes); };
    std::size_t most = 0;
    for (std::size_t row = 1; row < users.size(); ++row) {
        const bool more = std::pair(bytes_of(row), users.key(most, 0)) > std::pair(bytes_of(most), users.key(row, 0));
        most = more ? row : most;
    }
    const auto& balance = total.balance;
    const auto whole = std::max(balance.switch_bytes.value_or(0), balance.attributed_bytes + balance.framing_bytes);
    if (users.size() < 2 || whole == 0) {
        return {};
    }
    return fmt::format(" The largest user is {1}, with {0:.0f}%.",
                       100 * static_cast<double>(bytes_of(most)) / static_cast<double>(whole), users.key(most, 0));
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
    std::int64_t discards = 0;
    for (const auto& member : total.members) {
        discards += static_cast<std::int64_t>(member.discards);
    }
    table.summary.push_back({{"discards", count, discards == 0}, total.balance.switch_bytes ? Cell(discards) : Cell{}});
}

void add_verdict(Table& table, const ledger::Balance& balance) {
    const auto unexplained = static_cast<double>(balance.unexplained_bytes().value_or(0));
    const double negligible = kNegligibleShare * static_cast<double>(balance.switch_bytes.value_or(0));
    const auto uncertainty = static_cast<double>(balance.uncertainty_bytes);
    if (unexplained > std::max(negligible, uncertainty)) {
        table.notes.push_back(
            fmt::format("no agent saw {}: look for hosts without an agent, or for sites missing from `carries`",
                        format_bytes(unexplained)));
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

// A host that nobody watched before has not "started", and one that fell silent has not "stopped".
Rows on_hosts_watched(const Rows& entries, const LinkWatch& other_period) {
    Filter hosts{std::string(kHostKey)};
    for (const auto& [host, times] : other_period.agents) {
        if (times.seconds_in(other_period.range) > 0) {
            hosts.values.push_back(host);
        }
    }
    Rows rows(ledger::entries());
    rows.merge(entries, {}, std::span(&hosts, 1));
    return rows;
}

// The hosts that `on_hosts_watched` drops, of those with rows that the query lets in.
ledger::Names hosts_unwatched(const Rows& entries, const Query& query, const LinkWatch& other_period) {
    const auto all = regroup(entries, {std::string(kHostKey)}, query.where);
    ledger::Names hosts;
    for (std::size_t row = 0; row < all.size(); ++row) {
        const auto agent = other_period.agents.find(std::string(all.key(row, 0)));
        if (agent == other_period.agents.end() || agent->second.seconds_in(other_period.range) == 0) {
            hosts.emplace(all.key(row, 0));
        }
    }
    hosts.erase("");
    return hosts;
}

std::string describe_left_out(const ledger::Names& hosts) {
    constexpr std::size_t kMostListed = 5;
    const std::vector<std::string> first(hosts.begin(), std::next(hosts.begin(), std::min(hosts.size(), kMostListed)));
    return fmt::format("not compared, since they were watched in only one of the two periods: {}{}", join(first, ", "),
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
    const auto before = report_on(link_input(input), link, earlier, 0, LinkSeconds::all);
    const auto then = before.total();
    if (then.balance.seconds == 0) {
        table.notes.emplace_back("no agent watched the period before, so nothing says what changed");
        return;
    }
    if (query.by.empty()) {
        std::erase_if(by, [](const std::string& field) { return field == "basis" || field == "unwatched_peer"; });
    }
    const auto earlier_rows = regroup(on_hosts_watched(then.entries, report.watch), by, query.where);
    const auto later_rows = regroup(on_hosts_watched(total.entries, before.watch), by, query.where);
    auto changes = ledger::changes_between(earlier_rows, then.balance.seconds, later_rows, total.balance.seconds);
    auto left_out = hosts_unwatched(then.entries, query, report.watch);
    left_out.merge(hosts_unwatched(total.entries, query, before.watch));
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
    const bool switch_was_silent = std::any_of(report.gaps.begin(), report.gaps.end(),
                                               [](const Gap& gap) { return gap.source.starts_with("switch:"); });
    if (!switch_was_silent || total.uncounted.empty()) {
        return;
    }
    auto section = entry_table(query, by, total.uncounted);
    section.name = "uncounted";
    section.title = "Outside that sum, while the switch gave no count:";
    table.sections.push_back(std::move(section));
}

Table answer_explain(const QueryInput& input) {
    const Query& query = input.query;
    const auto& link = link_named(input.config.get<Network>(), query.subject);
    return explanation(input, link, report_on(link_input(input), link, query.range, query.every, LinkSeconds::counted));
}

}  // namespace

Table explanation(const QueryInput& input, const LinkConfig& link, const LinkReport& report) {
    const Query& query = input.query;
    const auto total = report.total();
    const auto by = link_fields(query, report);

    auto table = entry_table(query, by, report);
    table.title = headline(link, report, total.balance) + heaviest_user(total);
    add_summary(table, report, total);
    if (query.every > 0) {
        table.sections.push_back(steps_section(report));
    } else {
        table.range = total.range;
        add_uncounted(table, query, report, total, by);
        add_changes(table, input, link, report, total, by);
    }
    if (total.balance.switch_bytes && total.balance.seconds < report.watch.range.length()) {
        table.notes.push_back(fmt::format("the sum is about the {} of the range that the switch has counted",
                                          format_seconds(total.balance.seconds)));
    }
    if (!query.where.empty()) {
        table.notes.emplace_back("--where filters the rows; the sum still covers the whole link");
    }
    add_verdict(table, total.balance);
    add_link_caveats(table, query, report);
    return table;
}

QueryKind explain_query() {
    return {.name = "explain",
            .summary = "Who fills a link, checked against its switch, and what changed",
            .subject = "LINK",
            .fields = ledger::entries().keys,
            .answer = answer_explain};
}

}  // namespace inquest
