#include "format/table/markdown.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "format/table/text.h"

namespace inquest {
namespace {

std::string markdown_rows(const Table& table) {
    std::vector<std::string> lines(table.rows.size() + 2, "|");
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
        if (const Column& column = table.columns[i]; !column.detail) {
            lines[0] += fmt::format(" {} |", markdown_text(label(column)));
            lines[1] += is_left_aligned(column) ? "---|" : "--:|";
            for (std::size_t row = 0; row < table.rows.size(); ++row) {
                lines[row + 2] += fmt::format(" {} |", markdown_text(cell_text(column, table.rows[row][i])));
            }
        }
    }
    return join(lines, "\n");
}

}  // namespace

std::string markdown_text(std::string_view text) {
    constexpr std::string_view kMarkup = "\\`*_[]<>|#~&$";
    std::string escaped;
    for (const char letter : printable(text)) {
        escaped.append(kMarkup.find(letter) != std::string_view::npos ? 1 : 0, '\\').push_back(letter);
    }
    // No backslash keeps these from becoming links.
    return replaced(escaped, {{"@", "@\u200b"}, {"://", ":\u200b//"}, {"www.", "www\u200b."}});
}

std::string to_markdown(const Table& table) {
    std::vector<std::string> paragraphs{markdown_text(table.title), table.rows.empty() ? "" : markdown_rows(table)};
    std::vector<std::string> items;
    for (const auto& [column, value] : table.summary) {
        if (!column.detail) {
            items.push_back("- " + markdown_text(fmt::format("{}: {}", label(column), cell_text(column, value))));
        }
    }
    std::ranges::transform(remarks(table), std::back_inserter(items),
                           [](const std::string& each) { return "- " + markdown_text(each); });
    paragraphs.push_back(join(items, "\n"));
    for (const auto& section : table.sections) {
        if (!section.rows.empty() || !section.notes.empty()) {
            paragraphs.emplace_back(trim(to_markdown(section)));
        }
    }
    std::erase(paragraphs, "");
    return join(paragraphs, "\n\n") + "\n";
}

}  // namespace inquest
