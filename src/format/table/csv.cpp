#include "format/table/csv.h"

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"

namespace inquest {
namespace {

std::string csv_text(std::string_view raw) {
    auto text = printable(raw);
    if (const auto start = trim(text); !start.empty() && std::string_view("=+-@").find(start[0]) != std::string::npos) {
        text.insert(0, "'");
    }
    // Some spreadsheets split at semicolons.
    if (text.find_first_of(",;\"") == std::string::npos) {
        return text;
    }
    std::string quoted = "\"";
    for (const char letter : text) {
        quoted.append(letter == '"' ? 2 : 1, letter);
    }
    return quoted + '"';
}

std::string csv_cell(const Column& column, const Cell& cell) {
    if (const auto* text = std::get_if<std::string>(&cell)) {
        return column.kind == Column::Kind::id ? "" : csv_text(*text);
    }
    if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
        if (column.kind == Column::Kind::flag) {
            return *whole != 0 ? "true" : "false";
        }
        return column.kind == Column::Kind::time ? format_time(*whole) : std::to_string(*whole);
    }
    const auto* fraction = std::get_if<double>(&cell);
    return fraction != nullptr && std::isfinite(*fraction) ? fmt::format("{:.12g}", *fraction) : "";
}

}  // namespace

std::string to_csv(const Table& table) {
    std::string out;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
        out.append(i == 0 ? "" : ",").append(csv_text(table.columns[i].name));
    }
    out += '\n';
    for (const auto& row : table.rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            out.append(i == 0 ? "" : ",").append(csv_cell(table.columns[i], row[i]));
        }
        out += '\n';
    }
    return out;
}

}  // namespace inquest
