#pragma once

#include <string>
#include <vector>

#include "core/table.h"

namespace inquest {

// The whole answer for a person: title, aligned rows in human units, summary, sections, gaps and notes.
std::string to_text(const Table& table);

// The heading and then one line for each row. With a width, the widest texts are cut until the lines fit.
std::vector<std::string> aligned_lines(const Table& table, std::size_t width = 0);

// One line for each note and each of the first gaps.
std::vector<std::string> remarks(const Table& table);

// A column's name for people. The cells carry the unit, so it drops that.
std::string label(const Column& column);

bool is_left_aligned(const Column& column);

// Unknown is "-".
std::string cell_text(const Column& column, const Cell& cell);

// The start of the text that takes no more than `width` cells of a terminal.
std::string_view fitted(std::string_view text, std::size_t width);

}  // namespace inquest
