#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace inquest {

// UTF-8 without a byte order mark, from UTF-8 or UTF-16. Other bytes stay as they are.
std::string decoded_text(std::string bytes);

// Reads rows by RFC 4180, with any separator and line ending. A space as the separator stands for any run of them.
class CsvRows {
public:
    CsvRows(std::string_view text, char separator) : text_(text), separator_(separator) {}

    // Moves to the next row that is neither empty nor a comment.
    bool next();

    // Trimmed, without the empty ones at the end.
    const std::vector<std::string>& cells() const { return cells_; }
    std::string_view cell(std::size_t column) const {
        return column < cells_.size() ? std::string_view(cells_[column]) : std::string_view();
    }
    std::size_t line() const { return row_line_; }

    // The row's last quote was never closed, so it took in the rest of the text.
    bool has_open_quote() const { return open_quote_; }

private:
    void read_row();
    void read_quoted(std::string& cell);

    std::string_view text_;
    char separator_;
    std::size_t place_ = 0;
    std::size_t line_ = 1;
    std::size_t row_line_ = 0;
    bool open_quote_ = false;
    std::vector<std::string> cells_;
};

}  // namespace inquest
