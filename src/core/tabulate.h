#pragma once

#include <functional>

#include "core/query_kind.h"

namespace inquest {

struct MeasureColumn {
    Column column;

    // `interval` is the time that the row is about.
    std::function<Cell(const Rows& rows, std::size_t row, TimeRange interval)> cell;
};

Column key_column(const std::string& name);
Cell key_cell(const Column& column, std::string_view text);

// The dataset's measure as it is, under its own name.
MeasureColumn stored_measure(const Dataset& dataset, std::size_t measure, Column::Kind kind, bool detail = false);

// The `limit` heaviest rows, the heaviest first, and then the rest as one (other) row.
Rows heaviest(const Rows& rows, std::size_t limit);

// Heaviest rows first. Past the limit, the rest is one (other) row. A series gets a first column "time", and
// keeps the same keys in every step: the heaviest over the whole range.
Table tabulate(const Scanned& scanned, std::size_t limit, const std::vector<MeasureColumn>& measures);

// The same as the query asks for it. With paging, only the rows of one page are made.
Table tabulate(const Scanned& scanned, const Query& query, const std::vector<MeasureColumn>& measures);

// Adds what the reader must know about a source (a glob): its gaps, its losses, and any rounding of the range.
// Hosts that the query's conditions exclude are left out.
void add_caveats(Table& table, const QueryInput& input, std::string_view source);

}  // namespace inquest
