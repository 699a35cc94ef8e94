#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace inquest {

// Reads rows by RFC 4180, with any separator and line ending. A space as the separator stands for any run of them.
class CsvRows {
public:
    // A longer row is cut after one more.
    static constexpr std::size_t kMaxCells = 10'000;

    // DOS marked a file's end with ^Z.
    CsvRows(std::string_view text, char separator)
        : text_(text.substr(0, text.size() - text.ends_with('\x1a'))), separator_(separator) {}

    // Moves to the next row that is neither empty nor a comment.
    bool next();

    // Trimmed, without the empty ones at the end.
    const std::vector<std::string>& cells() const { return cells_; }
    std::string_view cell(std::size_t column) const {
        return column < cells_.size() ? std::string_view(cells_[column]) : std::string_view();
    }
    std::size_t line() const { return row_line_; }

    // The row's cells mean nothing then. The next row begins on the next line.
    bool has_open_quote() const { return open_quote_; }

private:
    void read_row(std::string_view line);
    std::string_view take_line();

    std::string_view text_;
    char separator_;
    std::size_t line_ = 0;
    std::size_t row_line_ = 0;
    bool open_quote_ = false;
    std::vector<std::string> cells_;
};

}  // namespace inquest
