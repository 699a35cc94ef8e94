// One page of a table's rows, in an order of the reader's choice.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/table.h"

namespace inquest {

struct Paging {
    std::string sort;     // Columns with commas between them, each perhaps with :asc or :desc.
    std::string find;     // Only rows with this in one of their texts, in any case.
    std::string section;  // It is about this section, which is then the whole answer.
    std::optional<std::size_t> offset;
    std::size_t rows = 0;  // Of a page, or 0 for all. `answer` moves the query's limit here.

    bool is_asked() const { return !sort.empty() || !find.empty() || !section.empty() || offset; }
    bool operator==(const Paging&) const = default;
};

using CellAt = std::function<Cell(std::size_t row, std::size_t column)>;

// Numbers fall and texts rise, unless `sort` says otherwise. What is unknown comes last, and equal rows keep their
// order. An unknown column is bad input.
void sort_rows(std::vector<std::size_t>& rows, const std::string& sort, const std::vector<Column>& columns,
               const CellAt& cell_at);

// Gives the table the page of `rows`, and notes how many there are in all.
void fill_page(Table& table, std::vector<std::size_t> rows, const Paging& paging, const CellAt& cell_at);

// For an answer that was made without a limit. Its other tables get their first page.
Table paged(Table table, const Paging& paging);

}  // namespace inquest
