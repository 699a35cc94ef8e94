// The grammar of a single line.
#pragma once

#include "format/prometheus/exposition.h"

namespace inquest {

// "# KEYWORD NAME TEXT"
struct Metadata {
    std::string_view keyword;
    std::string name;
    std::string_view text;
};

// Each throws bad input that says what it expected. A comment of the text format gives no metadata.
std::optional<Metadata> parse_metadata(std::string_view line, ExpositionFormat format);
Sample parse_sample(std::string_view line, ExpositionFormat format);

}  // namespace inquest
