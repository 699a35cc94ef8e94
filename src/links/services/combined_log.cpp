#include "links/services/combined_log.h"

#include <algorithm>

#include "base/text.h"

namespace inquest {
namespace {

constexpr auto kNone = std::string_view::npos;

std::string_view take_word(std::string_view& text) {
    const auto word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    return word;
}

// Past the closing quote. Apache writes a quote inside as \", and nginx as \x22.
std::size_t end_of_quoted(std::string_view text) {
    auto at = text.find_first_of("\"\\");
    while (at != kNone && text[at] == '\\') {
        at = text.find_first_of("\"\\", at + 2);
    }
    return at == kNone ? kNone : at + 1;
}

}  // namespace

std::optional<CombinedLine> parse_combined(std::string_view line) {
    // A client chooses its user's name, which may hold spaces and brackets, but no bare quote.
    const auto request = line.find("] \"");
    const auto time = request == kNone ? kNone : line.rfind(" [", request);
    if (time == kNone || line.starts_with('{')) {
        return std::nullopt;
    }
    auto before = line.substr(0, time);
    auto after = line.substr(request + 3);
    const auto request_end = end_of_quoted(after);
    if (request_end == kNone || !after.substr(request_end).starts_with(' ')) {
        return std::nullopt;
    }
    after.remove_prefix(request_end + 1);
    CombinedLine fields{.time = line.substr(time + 2, request - time - 2)};
    fields.status = take_word(after);
    fields.bytes = take_word(after);

    const auto ident = before.find(" - ");
    if (ident == kNone || fields.status.size() != 3 || !parse_number<unsigned>(fields.status) || fields.bytes.empty()) {
        return std::nullopt;
    }
    fields.user = before.substr(ident + 3);
    before = before.substr(0, ident);
    fields.client = before.substr(before.rfind(' ') + 1);
    return fields;
}

}  // namespace inquest
