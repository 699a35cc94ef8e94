#pragma once

#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace inquest {

// Users' text made safe for a terminal and for JSON: broken UTF-8, control characters and characters that
// reorder text become \xNN. Applying it twice changes nothing more.
std::string printable(std::string_view text);

std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);
std::string lowercase(std::string_view text);

// Replaces every occurrence of each pair's first text with its second, one pair after the other.
std::string replaced(std::string text, std::initializer_list<std::pair<std::string_view, std::string_view>> pairs);

bool has_utf16_bom(std::string_view bytes);

// Without a byte order mark, and in UTF-8 if the mark was UTF-16's. Broken UTF-16 is bad input, with its line.
std::string decoded_text(std::string bytes);

// Keeps empty parts. The parts point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// `*` matches any run of bytes, slashes too, and `?` one byte.
bool glob_matches(std::string_view pattern, std::string_view text);

// "did you mean 'x'?" if a candidate is a typing error away, else "use one of: ...".
std::string suggest(std::string_view typed, const std::vector<std::string>& candidates);

// "1 call", "2 calls"
std::string counted(std::uint64_t count, std::string_view noun);

// One word for a POSIX shell.
std::string shell_quoted(std::string_view text);

// The whole text as a number, or nothing.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
    Number value{};
    const char* const first = std::to_address(text.begin());
    const auto [end, error] = std::from_chars(first, first + text.size(), value);
    return error == std::errc{} && end == first + text.size() ? std::optional(value) : std::nullopt;
}

// The text in a fixed-size C field, which need not end in a NUL.
template <std::size_t size>
std::string_view field_text(const char (&field)[size]) {
    const std::string_view all(field, size);
    return all.substr(0, all.find('\0'));
}

}  // namespace inquest
