#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/gaps.h"

namespace inquest {

// Unknown (null in JSON), text, a whole number, or a fraction.
using Cell = std::variant<std::monostate, std::string, std::int64_t, double>;

// The cell as a number, if it is one.
std::optional<double> number_of(const Cell& cell);

template <class Value>
Cell optional_cell(const std::optional<Value>& value) {
    return value ? Cell(*value) : Cell{};
}

struct Column {
    // How a terminal shows a cell. JSON and CSV have plain numbers.
    enum class Kind {
        text,
        id,  // A uid or a port: a number in JSON, or null if the cell holds a name such as (other).
        count,
        bytes,
        bits_per_second,
        milliseconds,
        seconds,
        share,  // 0 to 1.
        time,   // Unix seconds in the cell; RFC 3339 in JSON and CSV.
        flag,   // 0 or 1 in the cell.
        json,   // JSON text in the cell. A terminal shows its member "text" if it has one.
    };

    std::string name;
    Kind kind = Kind::text;
    bool detail = false;  // Left out of the terminal's table, to keep it narrow.

    bool operator==(const Column&) const = default;
};

struct Figure {
    Column column;
    Cell value;

    bool operator==(const Figure&) const = default;
};

// The answer to every query.
struct Table {
    std::string name;   // Of a section: its member's name in JSON.
    std::string title;  // A sentence above the rows.
    TimeRange range;
    std::vector<Column> columns;
    std::vector<std::vector<Cell>> rows;
    std::vector<Figure> summary;
    std::vector<Table> sections;
    std::vector<Gap> gaps;
    std::vector<std::string> notes;

    // Throws if there is no such column.
    std::size_t column(std::string_view wanted) const;
    const Cell& at(std::size_t row, std::string_view wanted) const { return rows[row][column(wanted)]; }

    // Unknown if the summary has no such figure.
    Cell figure(std::string_view wanted) const;

    bool operator==(const Table&) const = default;
};

}  // namespace inquest
