#include "detect/csv_rows.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxCells = 1000;

void append_utf8(std::string& out, char32_t letter) {
    const int more = letter < 0x80 ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    out += static_cast<char>(more == 0 ? letter : 0xff80U >> more | letter >> 6 * more);
    for (int i = more - 1; i >= 0; --i) {
        out += static_cast<char>(0x80 | (letter >> 6 * i & 0x3f));
    }
}

std::string from_utf16(std::string_view bytes, bool little_endian) {
    const auto unit = [&](std::size_t at) -> char32_t {
        const auto first = static_cast<unsigned char>(bytes[at]);
        const auto second = static_cast<unsigned char>(bytes[at + 1]);
        return little_endian ? second << 8 | first : first << 8 | second;
    };
    std::string out;
    for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
        char32_t letter = unit(at);
        if (letter >> 10 == 0x36 && at + 3 < bytes.size()) {
            at += 2;
            letter = 0x10000 + ((letter & 0x3ff) << 10 | (unit(at) & 0x3ff));
        }
        append_utf8(out, letter);
    }
    return out;
}

// Spreadsheets group digits and pad cells with no-break and thin spaces, and may write a typographic minus.
void make_plain(std::string& cell) {
    if (std::all_of(cell.begin(), cell.end(), [](char byte) { return (byte & 0x80) == 0; })) {
        return;
    }
    for (const auto& [fancy, plain] : {std::pair<std::string_view, std::string_view>{"\u00a0", " "},
                                       {"\u202f", " "},
                                       {"\u2009", " "},
                                       {"\u2212", "-"},
                                       {"\u2013", "-"},
                                       {"\u2019", "'"},
                                       {"\u200b", ""},
                                       {"\ufeff", ""}}) {
        std::string replaced;
        std::size_t from = 0;
        for (auto at = cell.find(fancy); at != std::string::npos; at = cell.find(fancy, from)) {
            replaced.append(cell, from, at - from).append(plain);
            from = at + fancy.size();
        }
        cell = replaced.append(cell, from);
    }
}

}  // namespace

std::string decoded_text(std::string bytes) {
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
        return from_utf16(std::string_view(bytes).substr(2), bytes[0] == '\xff');
    }
    if (bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) && (bytes[2] == 0) != (bytes[3] == 0)) {
        return from_utf16(bytes, bytes[1] == 0);
    }
    bytes.erase(0, bytes.size() - without_bom(bytes).size());
    // DOS marked a file's end.
    if (bytes.ends_with('\x1a')) {
        bytes.pop_back();
    }
    return bytes;
}

void CsvRows::read_quoted(std::string& cell) {
    for (++place_; place_ < text_.size(); ++place_) {
        if (text_[place_] == '"') {
            ++place_;
            if (place_ == text_.size() || text_[place_] != '"') {
                return;
            }
        }
        line_ += text_[place_] == '\n' ? 1 : 0;
        cell += text_[place_];
    }
    open_quote_ = true;
}

void CsvRows::read_row() {
    row_line_ = line_;
    cells_.assign(1, {});
    const bool comment = text_[place_] == '#' && text_.substr(place_ + 1, 1) != std::string_view(&separator_, 1);
    bool blank = true;
    while (place_ < text_.size()) {
        const char letter = text_[place_];
        if (letter == '"' && blank && !comment) {
            read_quoted(cells_.back());
            blank = false;
            continue;
        }
        ++place_;
        if (letter == '\n' || letter == '\r') {
            place_ += letter == '\r' && text_.substr(place_, 1) == "\n" ? 1 : 0;
            ++line_;
            return;
        }
        if (comment) {
            continue;
        }
        if (letter != separator_) {
            cells_.back() += letter;
            blank = blank && letter == ' ';
        } else if (!(blank && separator_ == ' ') && cells_.size() < kMaxCells) {
            cells_.emplace_back();
            blank = true;
        }
    }
}

bool CsvRows::next() {
    while (place_ < text_.size()) {
        read_row();
        for (auto& cell : cells_) {
            make_plain(cell);
            if (const auto trimmed = trim(cell); trimmed.size() != cell.size()) {
                cell = std::string(trimmed);
            }
        }
        while (!cells_.empty() && cells_.back().empty()) {
            cells_.pop_back();
        }
        if (!cells_.empty()) {
            return true;
        }
    }
    return false;
}

}  // namespace inquest
