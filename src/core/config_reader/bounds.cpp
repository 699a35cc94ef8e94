#include "core/config_reader/bounds.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"

namespace inquest {
namespace {

// toml++ limits the depth of brackets but not that of a.b.c, and runs out of stack on a key of many parts.
constexpr std::size_t kMaxKeyParts = 32;
constexpr std::size_t kMaxWordBytes = 4096;

// Of the string at the front of `text`, with its quotes.
std::size_t quoted_length(std::string_view text) {
    const char quote = text.front();
    const std::string_view triple = quote == '"' ? R"(""")" : "'''";
    const auto ending = text.starts_with(triple) ? triple : triple.substr(0, 1);
    for (std::size_t at = ending.size(); at < text.size(); at += quote == '"' && text[at] == '\\' ? 2 : 1) {
        if (ending != triple && (text[at] == quote || text[at] == '\n')) {
            return at + 1;
        }
        // Quotes just before the closing three belong to the string.
        if (text.substr(at).starts_with(triple)) {
            return text.find_first_not_of(quote, at);
        }
    }
    return text.size();
}

// Of the comment, string, bare word or sign at the front of `text`.
std::size_t token_length(std::string_view text) {
    const std::size_t length = text.front() == '#'                           ? text.find('\n')
                               : text.front() == '"' || text.front() == '\'' ? quoted_length(text)
                                                                             : text.find_first_of(" \t\n#\"'.,=[]{}");
    return std::clamp<std::size_t>(length, 1, text.size());
}

}  // namespace

void check_toml_bounds(std::string_view text, const std::string& path) {
    std::size_t line = 1;
    std::size_t parts = 1;
    while (!text.empty()) {
        const auto token = text.substr(0, token_length(text));
        if (token.front() != '#' && token.size() > kMaxWordBytes) {
            throw bad_input(fmt::format("{}:{}: a key or a text may have at most {} bytes", path, line, kMaxWordBytes));
        }
        if (token == "\n" || token == "," || token == "=") {
            parts = 1;
        } else if (token == "." && ++parts > kMaxKeyParts) {
            throw bad_input(fmt::format("{}:{}: a key may have at most {} parts", path, line, kMaxKeyParts));
        }
        line += std::ranges::count(token, '\n');
        text.remove_prefix(token.size());
    }
}

}  // namespace inquest
