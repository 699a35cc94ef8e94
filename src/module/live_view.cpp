#include "module/live_view.h"

#include <algorithm>
#include <map>

#include "core/unmatched.h"

namespace inquest {

double number_at(const Table& table, std::size_t row, std::string_view column) {
    return number_of(table.at(row, column)).value_or(0);
}

Table ask(const Answers& answers, Query query, std::string command, TimeRange range) {
    query.command = std::move(command);
    query.range = range;
    return answers(query);
}

Table rates_and_totals(const Answers& answers, const std::string& command, const Query& query, const LiveClock& clock,
                       const std::vector<RateAndTotal>& measures) {
    const auto recent = ask(answers, query, command, clock.recent);
    const auto whole = ask(answers, query, command, clock.whole);
    const auto key_of = [&](const std::vector<Cell>& row) {
        return std::vector(row.begin(), row.begin() + query.by.size());
    };
    std::map<std::vector<Cell>, std::size_t> recent_rows;
    for (std::size_t row = 0; row < recent.rows.size(); ++row) {
        recent_rows[key_of(recent.rows[row])] = row;
    }

    Table table{.columns = {whole.columns.begin(), whole.columns.begin() + query.by.size()},
                .gaps = recent.gaps,
                .notes = recent.notes};
    // Who has only paused still has a row.
    std::erase_if(table.notes, is_about_unmatched);
    std::ranges::copy_if(whole.notes, std::back_inserter(table.notes), is_about_unmatched);
    for (const auto& [measure, rate_name] : measures) {
        table.columns.push_back({rate_name, Column::Kind::bits_per_second});
    }
    for (const auto& [measure, rate_name] : measures) {
        table.columns.push_back(whole.columns[whole.column(measure)]);
    }
    for (std::size_t row = 0; row < whole.rows.size(); ++row) {
        auto& cells = table.rows.emplace_back(key_of(whole.rows[row]));
        const auto lately = recent_rows.find(cells);
        for (const auto& [measure, rate_name] : measures) {
            cells.emplace_back(lately == recent_rows.end()
                                   ? 0
                                   : number_at(recent, lately->second, measure) * 8 / clock.recent_seconds);
        }
        for (const auto& [measure, rate_name] : measures) {
            cells.push_back(whole.at(row, measure));
        }
    }
    return table;
}

}  // namespace inquest
