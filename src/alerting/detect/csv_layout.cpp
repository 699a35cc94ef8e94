#include "alerting/detect/csv_layout.h"

#include <algorithm>
#include <optional>
#include <span>

#include <fmt/core.h>

#include "alerting/detect/spelling.h"
#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kRowsToJudgeBy = 200;
constexpr std::size_t kBytesToJudgeBy = 1'000'000;

struct HeadRow {
    std::size_t line;
    std::vector<std::string> cells;
    std::size_t figures = 0;  // Cells that are a date or a number.
};

struct Head {
    char separator;
    std::vector<HeadRow> rows;
    std::size_t score = 0;
};

bool is_plain_number(std::string_view cell) {
    const auto number = read_number(cell);
    return number && number.unit.empty();
}

std::ptrdiff_t filled(const std::vector<std::string>& cells) {
    return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
}

Head read_head(std::string_view text, char separator) {
    Head head{separator};
    for (CsvRows rows(text.substr(0, kBytesToJudgeBy), separator); head.rows.size() < kRowsToJudgeBy && rows.next();) {
        auto& row = head.rows.emplace_back(HeadRow{rows.line(), rows.cells()});
        row.figures = std::count_if(row.cells.begin(), row.cells.end(),
                                    [](const std::string& cell) { return read_number(cell) || read_date(cell); });
        head.score += row.figures >= 2 ? 1 : 0;
    }
    return head;
}

// Whether the rows have cells, even if their times cannot be read. Commas may be decimal marks, unless the header has
// them.
bool is_table(const Head& head) {
    const auto data = std::ranges::find_if(head.rows, [](const HeadRow& row) { return row.figures > 0; });
    if (data == head.rows.end() || data->cells.size() < 2 || head.rows[head.rows.size() / 2].cells.size() < 2) {
        return false;
    }
    return head.separator != ',' || (data != head.rows.begin() && std::prev(data)->cells.size() == data->cells.size());
}

// A comma or a space may also stand inside a cell, so another separator wins if it fits nearly as well.
Head likeliest_head(std::string_view text) {
    Head best = read_head(text, '\t');
    bool has_separator = is_table(best);
    for (const char separator : {';', '|', ',', ' '}) {
        auto head = read_head(text, separator);
        // Split at its spaces, a date in an unknown format would pass for a time and values.
        const bool may_win = separator != ' ' || !has_separator;
        has_separator = has_separator || is_table(head);
        if (may_win && head.score > 2 * best.score) {
            best = std::move(head);
        }
    }
    return best;
}

enum class Holds { nothing, dates, clocks, numbers, words };

Holds column_holds(std::span<const HeadRow> rows, std::size_t column) {
    std::size_t counts[5] = {};
    for (const auto& row : rows) {
        if (column < row.cells.size() && !means_no_value(row.cells[column])) {
            const auto& cell = row.cells[column];
            const auto date = is_plain_number(cell) ? DateReadings{} : read_date(cell);
            const auto holds = date                ? (date.has_date ? Holds::dates : Holds::clocks)
                               : read_number(cell) ? Holds::numbers
                                                   : Holds::words;
            ++counts[static_cast<int>(holds)];
        }
    }
    return static_cast<Holds>(std::max_element(std::begin(counts), std::end(counts)) - counts);
}

// 1, 2, 3...: a spreadsheet's or a data frame's row numbers.
bool counts_rows(std::span<const HeadRow> rows, std::size_t column) {
    std::optional<std::int64_t> expected;
    for (const auto& row : rows) {
        const auto number = column < row.cells.size() ? parse_number<std::int32_t>(row.cells[column]) : std::nullopt;
        if (!number || (expected ? *number != *expected : *number > 1)) {
            return false;
        }
        expected = std::int64_t{*number} + 1;
    }
    return true;
}

std::size_t named_column(const CsvLayout& layout, const std::string& name, std::size_t width) {
    for (std::size_t column = 0; column < layout.header.size(); ++column) {
        if (lowercase(layout.header[column]) == lowercase(name)) {
            return column;
        }
    }
    if (const auto number = parse_number<std::size_t>(name); number && *number >= 1 && *number <= width) {
        return *number - 1;
    }
    throw bad_input(fmt::format("there is no column '{}'", printable(name)),
                    layout.header.empty() ? "give its number, from 1" : suggest(name, layout.header));
}

std::size_t time_column(const CsvLayout& layout, std::span<const HeadRow> data, const std::vector<Holds>& holds) {
    for (const auto wanted : {Holds::dates, Holds::clocks}) {
        if (const auto found = std::find(holds.begin(), holds.end(), wanted); found != holds.end()) {
            return found - holds.begin();
        }
    }
    std::vector<std::size_t> numeric;
    for (std::size_t column = 0; column < holds.size(); ++column) {
        const auto name = lowercase(layout.name_of(column));
        if (name.starts_with("time") || name.starts_with("date") || name == "ts" || name == "t" || name == "epoch") {
            return column;
        }
        if (holds[column] == Holds::numbers) {
            numeric.push_back(column);
        }
    }
    if (numeric.size() < 2) {
        throw bad_input(fmt::format("line {}: no column holds times", data.front().line),
                        "write them as 2026-12-25 09:14:00 or as Unix seconds");
    }
    // Graphite's lines have the value first.
    const auto unix_times = std::ranges::find_if(numeric, [&](std::size_t column) {
        return std::ranges::all_of(data, [&](const HeadRow& row) {
            return column < row.cells.size() && row.cells[column].size() == 10 && row.cells[column].starts_with('1') &&
                   parse_number<std::uint32_t>(row.cells[column]);
        });
    });
    if (unix_times != numeric.end()) {
        return *unix_times;
    }
    return numeric[numeric.size() > 2 && counts_rows(data, numeric[0]) ? 1 : 0];
}

void choose_values(CsvLayout& layout, std::span<const HeadRow> data, const std::vector<Holds>& holds) {
    for (std::size_t column = 0; column < holds.size(); ++column) {
        if (column != layout.time && holds[column] == Holds::numbers) {
            layout.values.push_back(column);
        }
    }
    if (layout.values.size() > 1 && layout.values.front() < layout.time && counts_rows(data, layout.values.front())) {
        layout.values.erase(layout.values.begin());
    }
    for (const auto column : layout.values) {
        if (lowercase(layout.name_of(column)) == "value") {
            layout.values = {column};
            return;
        }
    }
    if (layout.values.empty()) {
        throw bad_input(fmt::format("line {}: no column holds numbers", data.front().line),
                        "if its times end in a zone's name, such as CET, write an offset instead: +01:00");
    }
}

}  // namespace

std::string CsvLayout::name_of(std::size_t column) const {
    return column < header.size() && !header[column].empty() ? printable(header[column])
                                                             : fmt::format("column {}", column + 1);
}

std::string CsvLayout::time_text(const CsvRows& row) const {
    return clock_follows ? fmt::format("{} {}", row.cell(time), row.cell(time + 1)) : std::string(row.cell(time));
}

CsvLayout find_layout(std::string_view text, const CsvHints& hints) {
    if (text.starts_with("PK\x03\x04") || text.starts_with("\xd0\xcf\x11\xe0") || text.starts_with("\x1f\x8b")) {
        throw bad_input("this is a workbook or an archive", "save or unpack it as CSV");
    }
    if (text.substr(0, 4).find('\0') != std::string_view::npos) {
        throw bad_input("line 1: the file holds NUL bytes", "save it as UTF-8, or as UTF-16 with a byte order mark");
    }
    if (text.substr(0, kBytesToJudgeBy).find(" @[") != std::string_view::npos) {
        throw bad_input("this is the output of `promtool query`", "use `promtool tsdb dump`, or export CSV");
    }
    const auto head = likeliest_head(text);
    std::vector<HeadRow> data;
    std::copy_if(head.rows.begin(), head.rows.end(), std::back_inserter(data),
                 [](const HeadRow& row) { return row.figures >= 2; });
    if (data.empty()) {
        throw bad_input(
            head.rows.empty()
                ? "the file is empty"
                : fmt::format("line {}: no row up to here has both a time and a number", head.rows.back().line),
            "write rows such as 2026-12-25 09:14:00,12.5; a time zone is Z, UTC or an offset such as +01:00");
    }

    // A title may hold figures too, so the header is the last row without any above the bulk of the data.
    CsvLayout layout{.separator = head.separator, .first_line = data.front().line};
    const auto& typical = data[data.size() / 2];
    const auto bulk =
        std::find_if(data.begin(), data.end(), [&](const HeadRow& row) { return row.figures >= typical.figures; });
    for (const auto& row : head.rows) {
        if (row.line < bulk->line && row.figures == 0 && row.cells.size() >= 2 &&
            (row.cells.size() >= layout.header.size() || row.cells.size() >= typical.cells.size())) {
            const bool gives_units = row.line == layout.first_line && filled(row.cells) < filled(layout.header);
            layout.header = gives_units ? layout.header : row.cells;
            layout.first_line = row.line + 1;
        }
    }

    std::vector<Holds> holds(std::max(typical.cells.size(), layout.header.size()));
    for (std::size_t column = 0; column < holds.size(); ++column) {
        holds[column] = column_holds(data, column);
    }
    // With spaces between cells, one heading stands over a date and a time of day.
    if (head.separator == ' ' && !layout.header.empty() && layout.header.size() < typical.cells.size()) {
        layout.header.insert(layout.header.begin(), layout.header.front());
    }
    layout.time = hints.time_column.empty() ? time_column(layout, data, holds)
                                            : named_column(layout, hints.time_column, holds.size());
    layout.time_is_number = holds[layout.time] == Holds::numbers;
    layout.clock_follows = holds[layout.time] == Holds::dates && layout.time + 1 < holds.size() &&
                           holds[layout.time + 1] == Holds::clocks && layout.time < typical.cells.size() &&
                           !read_date(typical.cells[layout.time]).has_clock;
    if (hints.value_column.empty()) {
        choose_values(layout, data, holds);
    } else {
        layout.values = {named_column(layout, hints.value_column, holds.size())};
    }
    for (std::size_t column = 0; column < holds.size(); ++column) {
        if (holds[column] == Holds::words && column != layout.time) {
            layout.labels.push_back(column);
        }
    }
    return layout;
}

}  // namespace inquest
