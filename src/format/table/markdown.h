#pragma once

#include <string>

#include "core/table.h"

namespace inquest {

// The whole answer in GitHub's Markdown: title, rows in human units, summary, sections, gaps and notes.
std::string to_markdown(const Table& table);

// Users' text, so that it makes no markup, link or mention.
std::string markdown_text(std::string_view text);

}  // namespace inquest
