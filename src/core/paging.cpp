#include "core/paging.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "core/unmatched.h"

namespace inquest {
namespace {

constexpr const char* kAllRows = "rows";

struct SortKey {
    std::size_t column = 0;
    bool falls = false;
};

bool holds_text(const Column& column) {
    return column.kind == Column::Kind::text || column.kind == Column::Kind::json;
}

std::vector<SortKey> sort_keys(const std::string& sort, const std::vector<Column>& columns) {
    std::vector<std::string> names;
    std::ranges::transform(columns, std::back_inserter(names), &Column::name);
    std::vector<SortKey> keys;
    const auto typed = lowercase(sort);
    for (const auto part : typed.empty() ? std::vector<std::string_view>{} : split(typed, ',')) {
        const auto words = split(trim(part), ':');
        const auto found = std::ranges::find(names, words.front());
        if (words.size() > 2 || (words.size() == 2 && words[1] != "asc" && words[1] != "desc")) {
            throw bad_input(fmt::format("--sort '{}' is not an order", printable(part)), "write bytes, or bytes:asc");
        }
        if (found == names.end()) {
            throw bad_input(fmt::format("there is no column '{}' to sort by", printable(words.front())),
                            suggest(words.front(), names));
        }
        const auto column = static_cast<std::size_t>(found - names.begin());
        keys.push_back({column, words.size() == 2 ? words[1] == "desc" : !holds_text(columns[column])});
    }
    return keys;
}

void page_in_place(Table& table, const Paging& paging) {
    if (table.figure(kAllRows) != Cell{}) {
        return;
    }
    const auto all = std::exchange(table.rows, {});
    std::vector<std::size_t> rows(all.size());
    std::iota(rows.begin(), rows.end(), 0);
    fill_page(table, std::move(rows), paging, [&](std::size_t row, std::size_t column) { return all[row][column]; });
}

}  // namespace

void sort_rows(std::vector<std::size_t>& rows, const std::string& sort, const std::vector<Column>& columns,
               const CellAt& cell_at) {
    // A table without rows may not know its columns.
    const auto keys = rows.empty() ? std::vector<SortKey>{} : sort_keys(sort, columns);
    for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
        std::vector<std::pair<Cell, std::size_t>> cells;
        cells.reserve(rows.size());
        for (const auto row : rows) {
            auto cell = cell_at(row, key->column);
            const auto number = number_of(cell);
            cells.emplace_back(number ? Cell(*number) : std::move(cell), row);
        }
        std::ranges::stable_sort(cells, [&](const auto& a, const auto& b) {
            const bool has_unknown = a.first == Cell{} || b.first == Cell{};
            return has_unknown ? a.first != Cell{} : key->falls ? b.first < a.first : a.first < b.first;
        });
        std::ranges::transform(cells, rows.begin(), [](const auto& each) { return each.second; });
    }
}

void fill_page(Table& table, std::vector<std::size_t> rows, const Paging& paging, const CellAt& cell_at) {
    const auto wanted = lowercase(printable(paging.find));
    std::erase_if(rows, [&](std::size_t row) {
        for (std::size_t column = 0; !wanted.empty() && column < table.columns.size(); ++column) {
            const bool may_have_it =
                holds_text(table.columns[column]) || table.columns[column].kind == Column::Kind::id;
            const auto cell = may_have_it ? cell_at(row, column) : Cell{};
            const auto* text = std::get_if<std::string>(&cell);
            const auto* number = std::get_if<std::int64_t>(&cell);
            if (lowercase(text != nullptr     ? *text
                          : number != nullptr ? std::to_string(*number)
                                              : "")
                    .find(wanted) != std::string::npos) {
                return false;
            }
        }
        return !wanted.empty();
    });
    sort_rows(rows, paging.sort, table.columns, cell_at);
    const auto first = std::min(paging.offset.value_or(0), rows.size());
    const auto count = paging.rows == 0 ? rows.size() - first : std::min(paging.rows, rows.size() - first);
    for (const auto row : std::span(rows).subspan(first, count)) {
        auto& cells = table.rows.emplace_back();
        for (std::size_t column = 0; column < table.columns.size(); ++column) {
            cells.push_back(cell_at(row, column));
        }
    }
    table.summary.push_back({{kAllRows, Column::Kind::count, count == rows.size()}, std::ssize(rows)});
}

Table paged(Table table, const Paging& paging) {
    if (!paging.section.empty()) {
        const auto found = std::ranges::find(table.sections, paging.section, &Table::name);
        if (found == table.sections.end()) {
            std::vector<std::string> names;
            std::ranges::transform(table.sections, std::back_inserter(names), &Table::name);
            throw bad_input(fmt::format("this answer has no section '{}'", printable(paging.section)),
                            names.empty() ? "" : suggest(paging.section, names));
        }
        auto section = std::move(*found);
        section.name.clear();
        if (section.range.length() == 0) {
            section.range = table.range;
            section.gaps = std::move(table.gaps);
        }
        table = std::move(section);
    }
    page_in_place(table, paging);
    for (auto& section : table.sections) {
        section = paged(std::move(section), {.rows = paging.rows});
    }
    // An empty page is then not the doing of --where.
    if (table.rows.empty() && (!paging.find.empty() || paging.offset > 0)) {
        std::erase_if(table.notes, is_about_unmatched);
    }
    return table;
}

}  // namespace inquest
