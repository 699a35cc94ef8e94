#include "links/query/link_tables.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/select.h"
#include "core/tabulate.h"
#include "links/ledger/losses.h"
#include "teams/owner_fields.h"
#include "traffic/model/timing.h"

namespace inquest {
namespace {

// Smaller skews are common, and move less than a tick's own delay.
constexpr double kNotableSkewSeconds = 0.1;
constexpr std::size_t kClocksNoted = 5;

bool any_entry_has(const LinkReport& report, std::string_view key) {
    return std::any_of(report.periods.begin(), report.periods.end(), [&](const auto& period) {
        const Rows& rows = period.second.entries;
        const auto column = rows.column(key);
        return rows.text_count(column) > 1 || (rows.text_count(column) == 1 && !rows.text(column, 0).empty());
    });
}

Table entry_table(const Query& query, const Scanned& scanned) {
    using enum Column::Kind;
    const bool any_estimate = std::any_of(scanned.steps.begin(), scanned.steps.end(), [](const auto& step) {
        return step.second.total(ledger::estimated_bytes) > 0;
    });
    const auto& dataset = ledger::entries();
    return tabulate(
        scanned, query,
        {stored_measure(dataset, ledger::bytes, bytes),
         stored_measure(dataset, ledger::offered_bytes, bytes),
         stored_measure(dataset, ledger::estimated_bytes, bytes, !any_estimate),
         stored_measure(dataset, ledger::retransmits, count, true),
         {{"uncertainty_bytes", bytes, true},
          [](const Rows& rows, std::size_t row, TimeRange) {
              const auto all = rows.value(row, ledger::bytes);
              return Cell(static_cast<std::int64_t>(all - std::min(all, rows.value(row, ledger::sure_bytes))));
          }},
         {{"lost_bytes", bytes, true},
          [](const Rows& rows, std::size_t row, TimeRange) {
              return optional_cell(std::optional<std::int64_t>(ledger::lost_bytes(rows.values(row))));
          }},
         traffic::peak_column({ledger::peak}),
         traffic::rtt_column(ledger::rtt_us, ledger::rtt_samples)});
}

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
    if (std::find(items.begin(), items.end(), item) == items.end()) {
        items.push_back(item);
    }
}

void add_clock_notes(Table& table, const LinkWatch& watch) {
    std::size_t wrong = 0;
    for (const auto& [host, clock] : watch.hub_time.clocks()) {
        const double off = std::abs(clock.ahead_seconds);
        if (watch.agents.contains(host) && off >= std::max(kNotableSkewSeconds, clock.doubt_seconds / 2) &&
            ++wrong <= kClocksNoted) {
            const auto moved = fmt::format("its history was moved by {}", format_seconds(std::abs(clock.shift)));
            add_once(table.notes, fmt::format("the clock of {} is {:.1f} s {} the hub's: {}", host, off,
                                              clock.ahead_seconds > 0 ? "ahead of" : "behind",
                                              clock.shift != 0 ? moved : "that widens the uncertainty"));
        }
    }
    if (wrong > kClocksNoted) {
        add_once(table.notes, fmt::format("{} more hosts have wrong clocks", wrong - kClocksNoted));
    }
}

void add_repeats_note(Table& table, const LinkReport& report) {
    double repeated = 0;
    double all = 0;
    for (const auto& [start, period] : report.periods) {
        repeated += static_cast<double>(period.entries.total(ledger::repeated_bytes));
        all += static_cast<double>(period.balance.attributed_bytes);
    }
    if (repeated > ledger::kNegligibleShare * all) {
        add_once(table.notes, fmt::format("{} may count twice, if NAT hides that two agents saw the same bytes: "
                                          "only a switch's count can tell",
                                          format_bytes(repeated)));
    }
}

}  // namespace

std::vector<std::string> link_fields(const QueryInput& input, const LinkReport& report) {
    const Query& query = input.query;
    const auto known = with_owner_fields(ledger::entries().keys);
    if (query.by == std::vector<std::string>{"none"}) {
        check_fields({}, query.where, known);
        return {};
    }
    check_fields(query.by, query.where, known);
    if (!query.by.empty()) {
        return with_clusters_apart(query.by, input.history, query.range);
    }
    std::vector<std::string> by{"user", "program", "job", "host", "service", "unwatched_peer", "basis"};
    std::erase_if(by, [&](const std::string& field) {
        return (field == "service" || field == "unwatched_peer") && !any_entry_has(report, field);
    });
    return with_clusters_apart(by, input.history, query.range);
}

Table entry_table(const Query& query, const std::vector<std::string>& by, const LinkReport& report) {
    Scanned scanned{.range = report.watch.range, .step = report.watch.step, .keys = by};
    for (const auto& [start, period] : report.periods) {
        scanned.steps.emplace(start, regroup(period.entries, by, query.where, report.fields));
    }
    return entry_table(query, scanned);
}

Table entry_table(const Query& query, const std::vector<std::string>& by, const LinkReport& report,
                  const Rows& entries) {
    Scanned scanned{.keys = by};
    scanned.steps.emplace(0, regroup(entries, by, query.where, report.fields));
    return entry_table({.limit = query.limit}, scanned);
}

std::vector<Figure> sum_figures(const ledger::Balance& balance) {
    const auto figure = [](const char* name, bool known, std::uint64_t amount) {
        return Figure{{name, Column::Kind::bytes}, known ? Cell(static_cast<std::int64_t>(amount)) : Cell{}};
    };
    const bool counted = balance.switch_bytes.has_value();
    const bool watched = balance.seconds > 0 || balance.attributed_bytes > 0;
    return {figure("switch_bytes", counted, balance.switch_bytes.value_or(0)),
            figure("attributed_bytes", watched, balance.attributed_bytes),
            figure("framing_bytes", watched, balance.framing_bytes),
            {{"unexplained_bytes", Column::Kind::bytes}, optional_cell(balance.unexplained_bytes())},
            figure("uncertainty_bytes", counted, balance.uncertainty_bytes)};
}

std::vector<Figure> load_figures(const ledger::Balance& balance, std::optional<double> capacity_bits_per_second) {
    using enum Column::Kind;
    const auto rate = balance.bits_per_second();
    return {{{"capacity_bits_per_second", bits_per_second}, optional_cell(capacity_bits_per_second)},
            {{"bits_per_second", bits_per_second}, optional_cell(rate)},
            {{"use", share}, optional_cell(balance.use_of(capacity_bits_per_second))},
            {{"explained", share}, optional_cell(balance.explained_share())}};
}

Figure largest_user_figure(const Claim& claim, bool is_detail) {
    return {{"largest_user", Column::Kind::text, is_detail},
            claim.kind == Claim::Kind::largest ? Cell(claim.user) : Cell{}};
}

void add_row(Table& table, const std::vector<Figure>& figures) {
    auto& cells = table.rows.emplace_back();
    table.columns.clear();
    for (const auto& [column, value] : figures) {
        table.columns.push_back(column);
        cells.push_back(value);
    }
}

void add_link_caveats(Table& table, const Query& query, const LinkReport& report) {
    const auto known = static_cast<std::ptrdiff_t>(table.gaps.size());
    for (const auto& gap : report.gaps) {
        if (std::count(table.gaps.begin(), table.gaps.begin() + known, gap) == 0) {
            table.gaps.push_back(gap);
        }
    }
    for (const auto& note : report.notes) {
        add_once(table.notes, note);
    }
    if (std::ranges::any_of(report.periods, [](const auto& each) { return !each.second.balance.is_routed(); })) {
        add_once(table.notes, fmt::format("some rows may have crossed {} instead: see `members` and `hop` of [[link]]",
                                          join(std::vector(report.rivals.begin(), report.rivals.end()), " or ")));
    }
    add_repeats_note(table, report);
    add_clock_notes(table, report.watch);
    if (const auto range = report.watch.range; range != query.range) {
        add_once(table.notes, fmt::format("the range was widened to {} to {}: history is no finer there",
                                          format_time(range.since), format_time(range.until)));
    }
}

}  // namespace inquest
