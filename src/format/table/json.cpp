#include "format/table/json.h"

#include <array>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

using Json = nlohmann::ordered_json;

// In the order of Column::Kind.
constexpr auto kKindNames = std::to_array<std::string_view>(
    {"text", "id", "count", "bytes", "bits_per_second", "milliseconds", "seconds", "share", "time", "flag", "json"});

std::string json_time(Seconds time) {
    return '"' + format_time(time) + '"';
}

std::string json_cell(const Column& column, const Cell& cell) {
    if (const auto* text = std::get_if<std::string>(&cell)) {
        return column.kind == Column::Kind::json ? *text
               : column.kind == Column::Kind::id ? "null"
                                                 : json_string(*text);
    }
    if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
        if (column.kind == Column::Kind::flag) {
            return *whole != 0 ? "true" : "false";
        }
        return column.kind == Column::Kind::time ? json_time(*whole) : std::to_string(*whole);
    }
    const auto* fraction = std::get_if<double>(&cell);
    return fraction != nullptr && std::isfinite(*fraction) ? fmt::format("{:.12g}", *fraction) : "null";
}

template <class Items, class Write>
std::string joined(const Items& items, std::string_view separator, Write write) {
    std::string out;
    for (const auto& item : items) {
        out.append(out.empty() ? "" : separator).append(write(item));
    }
    return out;
}

std::string json_column(const Column& column) {
    return fmt::format(R"({{"name": {}, "kind": "{}"{}}})", json_string(column.name),
                       kKindNames[static_cast<std::size_t>(column.kind)], column.detail ? R"(, "detail": true)" : "");
}

std::string json_rows(const Table& table) {
    std::vector<std::string> names;
    names.reserve(table.columns.size());
    for (const auto& column : table.columns) {
        names.push_back(json_string(column.name) + ": ");
    }
    return joined(table.rows, ",", [&](const std::vector<Cell>& row) {
        std::string line = "\n  {";
        for (std::size_t i = 0; i < row.size(); ++i) {
            line.append(i == 0 ? "" : ", ").append(names[i]).append(json_cell(table.columns[i], row[i]));
        }
        return line + "}";
    });
}

std::string json_gap(const Gap& gap) {
    return fmt::format("\n  {{\"host\": {}, \"source\": {}, \"since\": {}, \"until\": {}, \"reason\": {}}}",
                       gap.host.empty() ? "null" : json_string(gap.host), json_string(gap.source),
                       json_time(gap.range.since), json_time(gap.range.until), json_string(gap.reason));
}

Column read_column(const Json& json) {
    const auto kind = std::find(kKindNames.begin(), kKindNames.end(), json.at("kind").get<std::string>());
    return {json.at("name").get<std::string>(),
            kind == kKindNames.end() ? Column::Kind::text : static_cast<Column::Kind>(kind - kKindNames.begin()),
            json.value("detail", false)};
}

Seconds read_time(const Json& json) {
    return parse_time(json.get<std::string>(), 0);
}

Cell read_cell(const Column& column, const Json& json) {
    if (json.is_null()) {
        return {};
    }
    if (column.kind == Column::Kind::json || json.is_structured()) {
        return json.dump();
    }
    if (column.kind == Column::Kind::time) {
        return read_time(json);
    }
    if (json.is_string()) {
        return json.get<std::string>();
    }
    if (json.is_boolean()) {
        return std::int64_t{json.get<bool>() ? 1 : 0};
    }
    return json.is_number_float() ? Cell(json.get<double>()) : Cell(json.get<std::int64_t>());
}

Table read_table(const Json& json) {
    Table table{.title = json.value("title", ""), .notes = json.at("notes").get<std::vector<std::string>>()};
    if (json.contains("since")) {
        table.range = {read_time(json.at("since")), read_time(json.at("until"))};
    }
    for (const auto& column : json.at("columns")) {
        table.columns.push_back(read_column(column));
    }
    for (const auto& row : json.at("rows")) {
        auto& cells = table.rows.emplace_back();
        for (const auto& column : table.columns) {
            cells.push_back(read_cell(column, row.at(column.name)));
        }
    }
    for (const auto& described : json.value("summary_columns", Json::array())) {
        const auto column = read_column(described);
        table.summary.push_back({column, read_cell(column, json.at("summary").at(column.name))});
    }
    for (const auto& name : json.value("sections", std::vector<std::string>{})) {
        table.sections.emplace_back(read_table(json.at(name))).name = name;
    }
    for (const auto& gap : json.at("gaps")) {
        table.gaps.push_back({gap.at("host").is_null() ? "" : gap.at("host").get<std::string>(),
                              gap.at("source").get<std::string>(),
                              {read_time(gap.at("since")), read_time(gap.at("until"))},
                              gap.at("reason").get<std::string>()});
    }
    return table;
}

}  // namespace

std::string json_string(std::string_view text) {
    return nlohmann::json(printable(text)).dump();
}

std::string to_json(const Table& table) {
    auto out = fmt::format("{{\"rows\": [{}],\n \"gaps\": [{}]", json_rows(table), joined(table.gaps, ",", json_gap));
    if (!table.summary.empty()) {
        out += fmt::format(",\n \"summary\": {{{}}}", joined(table.summary, ", ", [](const Figure& figure) {
                               return json_string(figure.column.name) + ": " + json_cell(figure.column, figure.value);
                           }));
        out +=
            fmt::format(",\n \"summary_columns\": [{}]",
                        joined(table.summary, ", ", [](const Figure& figure) { return json_column(figure.column); }));
    }
    for (const auto& section : table.sections) {
        out += fmt::format(",\n {}: {}", json_string(section.name), trim(to_json(section)));
    }
    if (!table.sections.empty()) {
        out +=
            fmt::format(",\n \"sections\": [{}]",
                        joined(table.sections, ", ", [](const Table& section) { return json_string(section.name); }));
    }
    if (!table.title.empty()) {
        out += ",\n \"title\": " + json_string(table.title);
    }
    if (table.range.length() > 0) {
        out +=
            fmt::format(",\n \"since\": {}, \"until\": {}", json_time(table.range.since), json_time(table.range.until));
    }
    return out + fmt::format(",\n \"notes\": [{}],\n \"columns\": [{}]}}\n", joined(table.notes, ", ", json_string),
                             joined(table.columns, ", ", json_column));
}

Table table_from_json(std::string_view text) {
    try {
        return read_table(Json::parse(text));
    } catch (const Json::exception& error) {
        throw Error(fmt::format("the answer is not a table of inquest's: {}", error.what()));
    }
}

}  // namespace inquest
