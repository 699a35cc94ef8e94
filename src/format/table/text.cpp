#include "format/table/text.h"

#include <algorithm>
#include <clocale>
#include <cmath>
#include <cwchar>
#include <map>
#include <numeric>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"

namespace inquest {
namespace {

constexpr std::size_t kGapsShown = 8;
constexpr std::size_t kHostsToShareALine = 3;
constexpr std::size_t kNamesListed = 3;
constexpr std::size_t kNarrowestText = 8;
constexpr std::string_view kBetweenColumns = "  ";

// Walks valid UTF-8 until `limit` cells are taken. Gives the bytes and the cells.
std::pair<std::size_t, std::size_t> measure(std::string_view text, std::size_t limit) {
    static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t previous = ::uselocale(utf8);
    std::size_t bytes = 0;
    std::size_t cells = 0;
    while (bytes < text.size()) {
        wchar_t letter = L'?';
        std::mbstate_t state{};
        const auto length = std::mbrtowc(&letter, &text[bytes], text.size() - bytes, &state);
        const int wide = ::wcwidth(letter);
        const std::size_t taken = wide < 0 ? 1 : wide;
        if (cells + taken > limit) {
            break;
        }
        cells += taken;
        bytes += length >= 1 && length <= 4 ? length : 1;
    }
    ::uselocale(previous);
    return {bytes, cells};
}

std::size_t cells_of(std::string_view text) {
    return measure(text, SIZE_MAX).second;
}

std::string heading(const Column& column) {
    auto words = label(column);
    for (char& letter : words) {
        letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
    }
    return words;
}

std::string range_text(TimeRange range) {
    const auto since = format_local_time(range.since);
    const auto until = format_local_time(range.until);
    constexpr std::size_t kDate = 11;
    return fmt::format("{} to {} ({})", since,
                       until.compare(0, kDate, since, 0, kDate) == 0 ? until.substr(kDate) : until,
                       format_seconds(range.length()));
}

// Hosts that lack data for one reason share a line, so that a fleet's start does not hide another gap.
std::vector<std::vector<Gap>> gaps_by_line(const std::vector<Gap>& gaps) {
    std::map<std::string, std::set<std::string>> hosts_by_reason;
    for (const auto& gap : gaps) {
        hosts_by_reason[gap.reason].insert(gap.host);
    }
    std::vector<std::vector<Gap>> lines;
    std::map<std::string, std::size_t> shared_lines;
    for (const auto& gap : gaps) {
        const auto& hosts = hosts_by_reason[gap.reason];
        const bool shares = !gap.host.empty() && hosts.size() - hosts.count("") >= kHostsToShareALine;
        const auto line = shares ? shared_lines.try_emplace(gap.reason, lines.size()).first->second : lines.size();
        lines.resize(std::max(lines.size(), line + 1));
        lines[line].push_back(gap);
    }
    return lines;
}

std::string some_of(const std::set<std::string>& names) {
    const auto listed = std::min(names.size(), kNamesListed);
    const auto text = join({names.begin(), std::next(names.begin(), static_cast<std::ptrdiff_t>(listed))}, ", ");
    return listed == names.size() ? text : fmt::format("{} and {} more", text, names.size() - listed);
}

std::string gap_line(const std::vector<Gap>& gaps) {
    const Gap& first = gaps.front();
    if (gaps.size() == 1) {
        return fmt::format("gap: {}{}, {}: {}", first.source, first.host.empty() ? "" : " on " + first.host,
                           range_text(first.range), first.reason);
    }
    std::set<std::string> sources;
    std::set<std::string> hosts;
    TimeRange whole = first.range;
    for (const auto& gap : gaps) {
        sources.insert(gap.source);
        hosts.insert(gap.host);
        whole = {std::min(whole.since, gap.range.since), std::max(whole.until, gap.range.until)};
    }
    const bool all_alike = std::ranges::all_of(gaps, [&](const Gap& gap) { return gap.range == whole; });
    return fmt::format("gap: {} on {} hosts ({}), {}{}: {}; --json lists each", some_of(sources), hosts.size(),
                       some_of(hosts), all_alike ? "" : "parts of ", range_text(whole), first.reason);
}

struct Laid {
    bool left;
    std::size_t width = 0;
    std::vector<std::string> texts;
};

void narrow(std::vector<Laid>& columns, std::size_t width) {
    std::size_t total = 0;
    for (const auto& column : columns) {
        total += column.width + (total == 0 ? 0 : kBetweenColumns.size());
    }
    for (; total > width; --total) {
        auto& widest = *std::max_element(columns.begin(), columns.end(), [](const Laid& a, const Laid& b) {
            return (a.left ? a.width : 0) < (b.left ? b.width : 0);
        });
        if (!widest.left || widest.width <= kNarrowestText) {
            return;
        }
        --widest.width;
    }
}

}  // namespace

std::string label(const Column& column) {
    std::string_view name = column.name == "bits_per_second" ? "rate" : std::string_view(column.name);
    for (const std::string_view unit : {"_bytes", "_ms", "_bits_per_second"}) {
        name.remove_suffix(name.ends_with(unit) ? unit.size() : 0);
    }
    auto words = printable(name);
    std::replace(words.begin(), words.end(), '_', ' ');
    return words;
}

bool is_left_aligned(const Column& column) {
    using enum Column::Kind;
    return column.kind == text || column.kind == json || column.kind == time || column.kind == flag;
}

std::string_view fitted(std::string_view text, std::size_t width) {
    return text.substr(0, measure(text, width).first);
}

std::string cell_text(const Column& column, const Cell& cell) {
    using enum Column::Kind;
    if (const auto* words = std::get_if<std::string>(&cell)) {
        if (column.kind == json) {
            const auto value = nlohmann::json::parse(*words, nullptr, false);
            if (value.is_object() && value.contains("text") && value["text"].is_string()) {
                return printable(value["text"].get<std::string>());
            }
        }
        return printable(*words);
    }
    const auto number = number_of(cell);
    if (!number || !std::isfinite(*number)) {
        return "-";
    }
    switch (column.kind) {
        case count: return format_count(*number);
        case bytes: return format_bytes(std::round(*number));
        case bits_per_second: return format_bits_per_second(std::round(*number));
        case milliseconds: return format_duration_ns(std::round(*number * 1e6));
        case seconds: return format_seconds(std::llround(*number));
        case share: return format_share(*number);
        case time: return format_local_time(std::llround(*number));
        case flag: return *number != 0 ? "yes" : "no";
        default: return fmt::format("{:.12g}", *number);
    }
}

std::vector<std::string> aligned_lines(const Table& table, std::size_t width) {
    std::vector<Laid> columns;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
        if (const auto& column = table.columns[i]; !column.detail) {
            auto& laid = columns.emplace_back(Laid{is_left_aligned(column), 0, {heading(column)}});
            for (const auto& row : table.rows) {
                laid.texts.push_back(cell_text(column, row[i]));
            }
            for (const auto& text : laid.texts) {
                laid.width = std::max(laid.width, cells_of(text));
            }
        }
    }
    if (width > 0) {
        narrow(columns, width);
    }

    std::vector<std::string> lines(table.rows.size() + 1);
    for (std::size_t row = 0; row < lines.size(); ++row) {
        for (const auto& column : columns) {
            auto text = column.texts[row];
            if (cells_of(text) > column.width) {
                text = std::string(fitted(text, column.width - 1)) + "~";
            }
            const std::string padding(column.width - cells_of(text), ' ');
            lines[row]
                .append(column.left ? text : padding)
                .append(column.left ? padding : text)
                .append(kBetweenColumns);
        }
        lines[row].erase(lines[row].find_last_not_of(' ') + 1);
    }
    return lines;
}

std::vector<std::string> remarks(const Table& table) {
    std::vector<std::string> lines;
    std::size_t shown = 0;
    for (const auto& gaps : gaps_by_line(table.gaps)) {
        if (lines.size() < kGapsShown) {
            lines.push_back(printable(gap_line(gaps)));
            shown += gaps.size();
        }
    }
    if (shown < table.gaps.size()) {
        lines.push_back(fmt::format("gap: and {} more, which --json lists", table.gaps.size() - shown));
    }
    for (const auto& note : table.notes) {
        lines.push_back("note: " + printable(note));
    }
    return lines;
}

std::string to_text(const Table& table) {
    std::vector<std::string> paragraphs;
    std::vector<std::string> head;
    if (!table.title.empty()) {
        head.push_back(printable(table.title));
    }
    if (table.range.length() > 0 && table.name.empty()) {
        head.push_back(range_text(table.range));
    }
    paragraphs.push_back(join(head, "\n"));
    if (!table.columns.empty()) {
        paragraphs.push_back(table.rows.empty() ? "(no rows)" : join(aligned_lines(table), "\n"));
    }

    Table summary{.columns = {{""}, {"", Column::Kind::id}}};
    for (const auto& [column, value] : table.summary) {
        if (!column.detail) {
            summary.rows.push_back({label(column), cell_text(column, value)});
        }
    }
    auto figures = aligned_lines(summary);
    figures.erase(figures.begin());
    paragraphs.push_back(join(figures, "\n"));

    for (const auto& section : table.sections) {
        if (!section.rows.empty() || !section.notes.empty() || !section.summary.empty()) {
            paragraphs.emplace_back(trim(to_text(section)));
        }
    }
    paragraphs.push_back(join(remarks(table), "\n"));
    std::erase(paragraphs, "");
    return join(paragraphs, "\n\n") + "\n";
}

}  // namespace inquest
