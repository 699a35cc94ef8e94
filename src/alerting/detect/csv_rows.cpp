#include "alerting/detect/csv_rows.h"

#include <csv.h>

#include "base/handle.h"
#include "base/text.h"

namespace inquest {
namespace {

// Spreadsheets group digits and pad cells with no-break and thin spaces, and may write a typographic minus.
std::string plain_cell(std::string cell) {
    cell = replaced(std::move(cell), {{"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\u200b", ""}});
    cell = replaced(std::move(cell), {{"\u2212", "-"}, {"\u2013", "-"}, {"\u2019", "'"}, {"\ufeff", ""}});
    return std::string(trim(cell));
}

}  // namespace

std::string_view CsvRows::take_line() {
    const auto line = text_.substr(0, text_.find_first_of("\r\n"));
    text_.remove_prefix(line.size());
    text_.remove_prefix(text_.starts_with("\r\n") ? 2 : text_.empty() ? 0 : 1);
    ++line_;
    return line;
}

// libcsv counts no lines and knows no comments, so it is given one line at a time.
void CsvRows::read_row(std::string_view line) {
    const auto add_cell = [](void* bytes, std::size_t size, void* self) noexcept {
        auto& rows = *static_cast<CsvRows*>(self);
        if (rows.cells_.size() <= kMaxCells && (bytes != nullptr || rows.separator_ != ' ')) {
            rows.cells_.push_back(size == 0 ? "" : plain_cell({static_cast<const char*>(bytes), size}));
        }
    };
    const auto end_row = [](int, void* self) noexcept { static_cast<CsvRows*>(self)->open_quote_ = false; };
    csv_parser parser{};
    ::csv_init(&parser, CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
    const Handle<csv_parser, csv_free> buffer(&parser);
    ::csv_set_delim(&parser, separator_);
    const auto after_first_line = text_;
    const auto feed = [&](std::string_view bytes) {
        return ::csv_parse(&parser, bytes.data(), bytes.size(), add_cell, end_row, this) == bytes.size();
    };
    for (open_quote_ = true; feed(line) && feed("\n") && open_quote_ && !text_.empty(); line = take_line()) {
        // Or a stray quote would join the rows up to some later quote into one.
        ::csv_set_opts(&parser, CSV_REPALL_NL | CSV_EMPTY_IS_NULL | CSV_STRICT);
    }
    if (open_quote_) {
        text_ = after_first_line;
        line_ = row_line_;
    }
}

bool CsvRows::next() {
    for (cells_.clear(), open_quote_ = false; cells_.empty() && !open_quote_ && !text_.empty();) {
        const auto line = take_line();
        row_line_ = line_;
        if (!line.starts_with('#') || line.find(separator_) == 1) {
            read_row(line);
        }
        while (!cells_.empty() && cells_.size() <= kMaxCells && cells_.back().empty()) {
            cells_.pop_back();
        }
    }
    return !cells_.empty() || open_quote_;
}

}  // namespace inquest
