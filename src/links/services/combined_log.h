#pragma once

#include <optional>
#include <string_view>

namespace inquest {

// A line of the access log that nginx and Apache write by default. The texts point into the line.
struct CombinedLine {
    std::string_view client;
    std::string_view user;
    std::string_view time;
    std::string_view status;
    std::string_view bytes;
};

// CLIENT IDENT USER [TIME] "REQUEST" STATUS BYTES, with anything after it, and with a logger's words before it.
std::optional<CombinedLine> parse_combined(std::string_view line);

}  // namespace inquest
