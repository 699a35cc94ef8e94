#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/tabulate.h"
#include "links/query/concealment.h"
#include "links/query/link_tables.h"
#include "links/usage/grouping.h"
#include "links/usage/month.h"
#include "links/usage/percentile.h"
#include "links/usage/queries.h"
#include "teams/owner_fields.h"

namespace inquest::usage {
namespace {

// With fewer of its five-minute rates left, a period's percentile would be that of another period.
constexpr double kLeastShareOfRates = 0.5;

// The sum of a link's slots, as `explain` gives it: over the time that the switch counted, if it counted any.
struct LinkSum {
    ledger::Balance balance;
    std::uint64_t unwatched_bytes = 0;
    Seconds watched_seconds = 0;
    Seconds coarse_seconds = 0;
    Seconds least_sample = 1;  // A slot with fewer known seconds gives no rate.
    std::size_t samples = 0;   // Of the owners' rates.
    std::optional<double> p95;

    explicit LinkSum(std::span<const Hour> hours) {
        std::array<ledger::Balance, 2> by_counted;
        for (const auto& hour : hours) {
            for (const auto& slot : hour.slots) {
                by_counted.at(slot.balance.switch_bytes ? 1 : 0).add(slot.balance);
                unwatched_bytes += slot.unwatched_bytes;
                watched_seconds += slot.watched_seconds;
                coarse_seconds += hour.is_coarse ? slot.watched_seconds : 0;
                least_sample = !hour.is_coarse && 2 * slot.watched_seconds >= kSlot ? kSlot / 2 : least_sample;
            }
        }
        balance = by_counted.at(by_counted[1].switch_bytes ? 1 : 0);
        std::vector<double> rates;
        for (const auto& hour : hours) {
            for (const auto& slot : hour.slots) {
                samples += is_sample(hour, slot) ? 1 : 0;
                if (const auto rate = slot.balance.bits_per_second();
                    rate && !hour.is_coarse && slot.balance.seconds >= least_sample &&
                    slot.balance.switch_bytes.has_value() == balance.switch_bytes.has_value()) {
                    rates.push_back(*rate);
                }
            }
        }
        p95 = has_rates() ? Percentile95::of(rates) : std::nullopt;
    }

    bool has_rates() const {
        return static_cast<double>(coarse_seconds) <= kLeastShareOfRates * static_cast<double>(watched_seconds);
    }
    bool is_sample(const Hour& hour, const Slot& slot) const {
        return !hour.is_coarse && seconds_of(slot) >= least_sample &&
               slot.balance.switch_bytes.has_value() == balance.switch_bytes.has_value();
    }
    static Seconds seconds_of(const Slot& slot) { return std::min(slot.watched_seconds, slot.balance.seconds); }
    std::uint64_t whole() const { return balance.switch_bytes.value_or(balance.attributed_bytes); }
};

struct Line {
    std::vector<std::string> keys;
    std::optional<std::int64_t> bytes = 0;
    std::int64_t uncounted_bytes = 0;
    std::optional<double> p95;
};

// The heaviest groups, and the rest as (other). Which they are is known only after one reading, so rates need another.
std::vector<Line> lines_of(Grouping& grouping, std::span<const Hour> hours, const LinkSum& sum, std::size_t limit) {
    std::vector<std::pair<std::int64_t, std::int64_t>> totals;
    grouping.read(hours, [&](const Hour&, std::size_t group, bool is_counted, std::span<const std::uint64_t> bytes) {
        totals.resize(std::max(totals.size(), group + 1));
        (is_counted || !sum.balance.switch_bytes ? totals[group].first : totals[group].second) +=
            static_cast<std::int64_t>(std::reduce(bytes.begin(), bytes.end()));
    });
    const auto all_of = [&](std::size_t group) { return totals[group].first + totals[group].second; };
    std::vector<std::size_t> order(totals.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](std::size_t group) { return all_of(group) == 0; });
    std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
        return all_of(a) != all_of(b) ? all_of(a) > all_of(b) : grouping.keys_of(a) < grouping.keys_of(b);
    });

    std::vector<Line> lines;
    std::vector<std::size_t> line_of(totals.size());
    for (const auto group : order) {
        if (limit == 0 || lines.size() <= limit) {
            lines.push_back({grouping.keys_of(group)});
            if (limit > 0 && lines.size() > limit) {
                std::ranges::fill(lines.back().keys, kOther);
            }
        }
        line_of[group] = lines.size() - 1;
        lines.back().bytes = lines.back().bytes.value_or(0) + totals[group].first;
        lines.back().uncounted_bytes += totals[group].second;
    }
    if (!sum.has_rates() || lines.empty()) {
        return lines;
    }

    std::vector percentiles(lines.size(), Percentile95(sum.samples));
    std::map<std::size_t, std::array<std::uint64_t, kSlots>> in_hour;
    const Hour* current = nullptr;
    const auto finish_hour = [&] {
        for (const auto& [line, bytes] : std::exchange(in_hour, {})) {
            for (std::size_t slot = 0; slot < kSlots; ++slot) {
                if (sum.is_sample(*current, current->slots[slot])) {
                    percentiles[line].add(8 * static_cast<double>(bytes[slot]) /
                                          static_cast<double>(LinkSum::seconds_of(current->slots[slot])));
                }
            }
        }
    };
    grouping.read(hours,
                  [&](const Hour& hour, std::size_t group, bool is_counted, std::span<const std::uint64_t> bytes) {
                      if (&hour != current) {
                          finish_hour();
                          current = &hour;
                      }
                      if (is_counted || !sum.balance.switch_bytes) {
                          auto& own = in_hour[line_of[group]];
                          std::ranges::transform(own, bytes, own.begin(), std::plus{});
                      }
                  });
    finish_hour();
    for (std::size_t line = 0; line < lines.size(); ++line) {
        lines[line].p95 = percentiles[line].value();
    }
    return lines;
}

// What makes the lines add up to the switch.
void add_remainders(std::vector<Line>& lines, const LinkSum& sum, std::size_t fields, Seconds unwatched_seconds) {
    const auto add = [&](const char* name, std::optional<std::int64_t> bytes) {
        lines.push_back({std::vector<std::string>(fields, name), bytes});
    };
    const auto unexplained = sum.balance.unexplained_bytes();
    const auto unwatched = static_cast<std::int64_t>(sum.unwatched_bytes);
    if (unexplained) {
        add("(framing)", sum.balance.framing_bytes);
        add("(unexplained)", *unexplained - unwatched);
    }
    if (unwatched_seconds > 0 || unwatched > 0) {
        add("(unwatched time)", unexplained && (unwatched > 0 || sum.balance.seconds > sum.watched_seconds)
                                    ? std::optional(unwatched)
                                    : std::nullopt);
    }
}

void add_notes(Table& table, const LinkConfig& link, const LinkSum& sum, const std::vector<Line>& lines) {
    const auto note = [&](const std::string& text) { table.notes.push_back(fmt::format("{}: {}", link.name, text)); };
    const auto& balance = sum.balance;
    const auto uncounted =
        static_cast<double>(std::transform_reduce(lines.begin(), lines.end(), std::int64_t{0}, std::plus{},
                                                  [](const Line& line) { return line.uncounted_bytes; }));
    const double negligible = ledger::kNegligibleShare * static_cast<double>(sum.whole());
    if (!balance.is_routed()) {
        note("some of these bytes may have crossed another link instead: see `members` and `hop` of [[link]]");
    } else if (const auto excess = -static_cast<double>(balance.unexplained_bytes().value_or(0));
               excess > std::max(negligible, static_cast<double>(balance.uncertainty_bytes))) {
        note(fmt::format("agents saw {} more than the switch, so these shares are not proved", format_bytes(excess)));
    }
    if (!balance.switch_bytes && balance.seconds > 0) {
        note("no switch's count checks these bytes, and the shares are of what agents saw");
    }
    if (uncounted > negligible) {
        note(fmt::format(
            "{} more crossed while the switch gave no count: that is in `uncounted`, and in no other column",
            format_bytes(uncounted)));
        table.columns[table.column("uncounted_bytes")].detail = false;
    }
    if (sum.coarse_seconds > 0) {
        note(fmt::format("history has only whole hours for {}, so the percentile {}",
                         format_seconds(sum.coarse_seconds),
                         sum.has_rates() ? "leaves that time out" : "of five-minute rates is unknown"));
    }
}

// Returns for how long no agent watched.
Seconds add_gaps(Table& table, const LinkInput& input, const LinkConfig& link, TimeRange range, bool is_limited) {
    const auto watch = watch_of(input, link, range, 0);
    auto gaps = switch_gaps(watch, link, input.network, input.now);
    std::ranges::move(agent_gaps(watch, input.now), std::back_inserter(gaps));
    if (is_limited) {
        conceal_reasons(gaps);
    }
    const auto known = table.gaps;
    std::ranges::copy_if(gaps, std::back_inserter(table.gaps),
                         [&](const Gap& gap) { return std::ranges::count(known, gap) == 0; });
    const TimeRange due{range.since, std::max(range.since, std::min({range.until, watch.past.until, watch.settled}))};
    return due.length() - watch.any_agent.seconds_in(due);
}

Table answer_usage(const QueryInput& input) {
    using enum Column::Kind;
    const Query& query = input.query;
    if (query.options.contains("month")) {
        throw bad_input("choose one of --month and --since");
    }
    if (query.every > 0) {
        throw bad_input("usage is one sum for each link, and no series", "use `inquest explain LINK --every`");
    }
    const auto by = asked_fields(input);
    const auto where = conditions_on_owners(query);
    Table table{.range = query.range, .columns = {{"link"}}};
    std::ranges::transform(by, std::back_inserter(table.columns), key_column);
    table.columns.insert(table.columns.end(), {{"bytes", bytes},
                                               {"share", share},
                                               {"p95_bits_per_second", bits_per_second},
                                               {"uncounted_bytes", bytes, true}});
    check_owner_filters(table, input);
    Table sums{.name = "links", .title = "Each link as a whole:"};
    const auto whole = hours_input(input);
    Grouping grouping(input, by);
    bool is_found = false;
    for (const auto* link : asked_links(input)) {
        const auto [hours, range] = read_hours(whole, *link, query.range, true);
        table.range = {std::min(table.range.since, range.since), std::max(table.range.until, range.until)};
        const LinkSum sum(hours);
        const Seconds unwatched = add_gaps(table, whole, *link, range, input.history.limit() != nullptr);
        auto lines = lines_of(grouping, hours, sum, query.limit);
        is_found = is_found || !lines.empty();
        if (where.empty() && !by.empty()) {
            add_remainders(lines, sum, by.size(), unwatched);
        }
        add_notes(table, *link, sum, lines);
        for (const auto& line : lines) {
            auto& cells = table.rows.emplace_back(std::vector<Cell>{link->name});
            for (const auto& key : line.keys) {
                cells.push_back(key_cell(table.columns[cells.size()], key));
            }
            const bool has_share = line.bytes && sum.whole() > 0 && sum.balance.is_routed();
            cells.insert(
                cells.end(),
                {optional_cell(line.bytes),
                 has_share ? Cell(static_cast<double>(*line.bytes) / static_cast<double>(sum.whole())) : Cell{},
                 optional_cell(line.p95), line.uncounted_bytes});
        }
        auto figures = sum_figures(sum.balance);
        figures.insert(figures.begin(), {{"link"}, link->name});
        figures.insert(figures.end(), {{{"p95_bits_per_second", bits_per_second}, optional_cell(sum.p95)},
                                       {{"unwatched_seconds", seconds}, unwatched}});
        add_row(sums, figures);
    }
    table.sections.push_back(std::move(sums));
    note_unmatched_owners(table, input, traffic::dataset(), where, is_found);
    if (table.range != query.range) {
        table.notes.push_back(fmt::format("the range was widened to {} to {}: history is no finer there",
                                          format_time(table.range.since), format_time(table.range.until)));
    }
    if (input.config.get<Network>().links.empty()) {
        table.notes.emplace_back("the configuration has no [[link]] section");
    }
    return table;
}

}  // namespace
}  // namespace inquest::usage

inquest::QueryKind inquest::usage_query() {
    return {.name = "usage",
            .summary = "A month of each link by team, account or user: bytes, share and the 95th percentile",
            .fields = usage::owner_field_names(),
            .options = {{"month", "MONTH", "A calendar month in your time zone, such as 2026-12 or last"}},
            .lacks = {"every"},
            .can_be_limited = true,
            .usual_range = usage::asked_month,
            .usual_since = "the start of this month",
            .answer = usage::answer_usage};
}
