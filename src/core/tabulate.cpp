#include "core/tabulate.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "core/health_data.h"
#include "core/retirement.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxAnswerCells = 5'000'000;

void refuse_oversized(const Scanned& scanned, std::size_t limit, std::size_t columns) {
    std::size_t count = 0;
    for (const auto& [start, rows] : scanned.steps) {
        count += limit > 0 && rows.size() > limit ? limit + 1 : rows.size();
    }
    if (count * columns > kMaxAnswerCells) {
        throw bad_input(fmt::format("the answer would have {} rows of {} columns, and may have at most {} cells", count,
                                    columns, kMaxAnswerCells),
                        "ask for fewer rows with --limit, raise --every, or shorten the range");
    }
}

std::vector<std::string_view> key_texts(const Rows& rows, std::size_t row) {
    std::vector<std::string_view> texts(rows.keys().size());
    for (std::size_t column = 0; column < texts.size(); ++column) {
        texts[column] = rows.key(row, column);
    }
    return texts;
}

bool is_other_row(const Rows& rows, std::size_t row) {
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        if (rows.key(row, column) != kOther) {
            return false;
        }
    }
    return true;
}

// The first `count` rows by weight, with (other) last. Equal weights go by key, so every store gives one order.
std::vector<std::size_t> ranked(const Rows& rows, std::size_t count) {
    std::vector<std::uint64_t> weights(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        weights[row] = is_other_row(rows, row) ? 0 : rows.weight(row) + 1;
    }
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    count = std::min(count, order.size());
    std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](std::size_t a, std::size_t b) {
        return weights[a] != weights[b] ? weights[a] > weights[b] : key_texts(rows, a) < key_texts(rows, b);
    });
    order.resize(count);
    return order;
}

std::vector<Column> columns_of(const Scanned& scanned, const std::vector<MeasureColumn>& measures) {
    std::vector<Column> columns;
    std::ranges::transform(scanned.keys, std::back_inserter(columns), key_column);
    std::ranges::transform(measures, std::back_inserter(columns), &MeasureColumn::column);
    return columns;
}

CellAt cells_in(const Rows& rows, TimeRange range, const std::vector<MeasureColumn>& measures) {
    return [&rows, range, &measures](std::size_t row, std::size_t column) {
        const auto keys = rows.keys().size();
        return column < keys ? key_cell(key_column(rows.keys()[column]), rows.key(row, column))
                             : measures[column - keys].cell(rows, row, range);
    };
}

// The keys that stay named, as rows in the order of their rank.
Rows heaviest_keys(const Scanned& scanned, std::size_t limit, const std::vector<MeasureColumn>& measures,
                   const std::string& sort) {
    const Rows& first = scanned.steps.begin()->second;
    Rows sum(first.dataset(), first.keys());
    if (scanned.steps.size() > 1) {
        for (const auto& [start, rows] : scanned.steps) {
            sum.merge(rows);
        }
    }
    const Rows& whole = scanned.steps.size() > 1 ? sum : first;
    Rows top_keys(first.dataset(), first.keys());
    auto order = ranked(whole, sort.empty() ? limit : whole.size());
    sort_rows(order, sort, columns_of(scanned, measures), cells_in(whole, scanned.range, measures));
    for (const auto row : std::span(order).first(std::min(limit, order.size()))) {
        top_keys.row(key_texts(whole, row));
    }
    return top_keys;
}

Rows with_the_rest_as_other(const Rows& rows, Rows& top_keys, std::size_t top_count) {
    Rows result(rows.dataset(), rows.keys());
    const std::vector<std::string_view> other(rows.keys().size(), kOther);
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto texts = key_texts(rows, row);
        result.add(result.row(top_keys.row(texts) < top_count ? texts : other), rows, row);
    }
    return result;
}

Table top_rows(const Scanned& scanned, std::size_t limit, const std::vector<MeasureColumn>& measures,
               const std::string& sort) {
    Table table{.range = scanned.range};
    const bool series = scanned.step > 0;
    if (series) {
        table.columns.push_back({"time", Column::Kind::time});
        table.summary.push_back({{"step_seconds", Column::Kind::seconds, true}, scanned.step});
    }
    std::ranges::copy(columns_of(scanned, measures), std::back_inserter(table.columns));
    if (scanned.steps.empty()) {
        return table;
    }

    refuse_oversized(scanned, limit, table.columns.size());
    auto top_keys = heaviest_keys(scanned, limit, measures, sort);
    const auto top_count = top_keys.size();
    for (const auto& [start, all] : scanned.steps) {
        checkpoint();
        const auto limited = limit > 0 ? std::optional(with_the_rest_as_other(all, top_keys, top_count)) : std::nullopt;
        const Rows& rows = limited ? *limited : all;
        const Seconds end = series ? scanned.utc_offsets.step_around(start, scanned.step).until : scanned.range.until;
        const TimeRange interval{std::max(start, scanned.range.since), std::min(end, scanned.range.until)};
        for (const auto row : ranked(rows, rows.size())) {
            auto& cells = table.rows.emplace_back();
            if (series) {
                cells.emplace_back(start);
            }
            for (std::size_t column = 0; column < rows.keys().size(); ++column) {
                cells.push_back(key_cell(table.columns[cells.size()], rows.key(row, column)));
            }
            for (const auto& measure : measures) {
                cells.push_back(measure.cell(rows, row, interval));
            }
        }
    }
    return table;
}

}  // namespace

Column key_column(const std::string& name) {
    return {name, name == "uid" || name == "port" ? Column::Kind::id : Column::Kind::text};
}

Cell key_cell(const Column& column, std::string_view text) {
    if (const auto number = parse_number<std::int64_t>(text); number && column.kind == Column::Kind::id) {
        return *number;
    }
    return text.empty() ? Cell{} : Cell(std::string(text));
}

MeasureColumn stored_measure(const Dataset& dataset, std::size_t measure, Column::Kind kind, bool detail) {
    return {{dataset.measures[measure].name, kind, detail}, [measure](const Rows& rows, std::size_t row, TimeRange) {
                return Cell(static_cast<std::int64_t>(rows.value(row, measure)));
            }};
}

Rows heaviest(const Rows& rows, std::size_t limit) {
    Rows top(rows.dataset(), rows.keys());
    for (const auto row : ranked(rows, limit)) {
        top.row(key_texts(rows, row));
    }
    const auto limited = with_the_rest_as_other(rows, top, top.size());
    Rows ordered(rows.dataset(), rows.keys());
    for (const auto row : ranked(limited, limited.size())) {
        ordered.add(ordered.row(key_texts(limited, row)), limited, row);
    }
    return ordered;
}

Table tabulate(const Scanned& scanned, std::size_t limit, const std::vector<MeasureColumn>& measures) {
    return top_rows(scanned, limit, measures, "");
}

Table tabulate(const Scanned& scanned, const Query& query, const std::vector<MeasureColumn>& measures) {
    const Paging& paging = query.paging;
    if (!paging.section.empty()) {
        return tabulate(scanned, 1, measures);
    }
    if (!paging.is_asked() || scanned.step > 0 || scanned.steps.empty() || paging.rows == 0) {
        return top_rows(scanned, query.limit, measures, query.limit > 0 ? paging.sort : "");
    }
    const Rows& rows = scanned.steps.begin()->second;
    Table table{.range = scanned.range, .columns = columns_of(scanned, measures)};
    fill_page(table, ranked(rows, rows.size()), paging, cells_in(rows, scanned.range, measures));
    return table;
}

void add_caveats(Table& table, const QueryInput& input, std::string_view source) {
    const Query& query = input.query;
    const auto wanted = [&](std::string_view host) {
        return host.empty() || std::all_of(query.where.begin(), query.where.end(), [&](const Condition& condition) {
                   return condition.field != kHostKey || condition.accepts(host);
               });
    };
    for (auto& gap : expected_gaps(input.history, source, table.range, query.now)) {
        if (wanted(gap.host)) {
            table.gaps.push_back(std::move(gap));
        }
    }

    const auto lost =
        input.history.scan({.dataset = &losses::dataset(), .range = table.range, .by = {"host", "source", "what"}})
            .rows();
    std::map<std::string, std::uint64_t> counts;
    for (std::size_t row = 0; row < lost.size(); ++row) {
        if (wanted(lost.key(row, 0)) && glob_matches(source, lost.key(row, 1))) {
            counts[std::string(lost.key(row, 2))] += lost.value(row, 0);
        }
    }
    for (const auto& [what, count] : counts) {
        table.notes.push_back(fmt::format("{} {}", count, what));
    }

    const auto rounding = fmt::format("the range was widened to {} to {}: history is no finer there",
                                      format_time(table.range.since), format_time(table.range.until));
    if (table.range != query.range &&
        std::find(table.notes.begin(), table.notes.end(), rounding) == table.notes.end()) {
        table.notes.push_back(rounding);
    }
}

}  // namespace inquest
