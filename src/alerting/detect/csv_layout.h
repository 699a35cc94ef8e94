#pragma once

#include <string>
#include <vector>

#include "alerting/detect/csv_rows.h"

namespace inquest {

// What the user says where the file alone is ambiguous. Empty: work it out.
struct CsvHints {
    std::string time_column;  // A name, or a number from 1.
    std::string value_column;
    std::string dates;    // "dmy", "mdy" or "ymd".
    std::string decimal;  // "point" or "comma".
};

// Where a file keeps its times and values.
struct CsvLayout {
    char separator = ',';
    std::size_t first_line = 0;  // Of the data.
    std::vector<std::string> header;
    std::size_t time = 0;
    bool time_is_number = false;
    bool clock_follows = false;  // The time of day has the next column.
    std::vector<std::size_t> values;
    std::vector<std::size_t> labels;  // Columns of text, which may tell several series apart.

    std::string name_of(std::size_t column) const;
    std::string time_text(const CsvRows& row) const;
};

// Judges by the first rows. A file without times and values is bad input.
CsvLayout find_layout(std::string_view text, const CsvHints& hints);

}  // namespace inquest
