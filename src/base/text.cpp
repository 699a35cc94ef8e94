#include "base/text.h"

#include <iconv.h>

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/handle.h"

namespace inquest {
namespace {

// The length of the harmless character that `text` starts with, or 0.
std::size_t harmless_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) {
        return lead >= 0x20 && lead != 0x7f ? 1 : 0;
    }
    const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || text.size() < length) {
        return 0;
    }
    char32_t code = lead & (0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    const char32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < lowest || code > 0x10ffff || surrogate || reorders ? 0 : length;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) {
        if (const auto length = harmless_length(text); length > 0) {
            result += text.substr(0, length);
            text.remove_prefix(length);
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
            text.remove_prefix(1);
        }
    }
    return result;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view kSpace = " \t\r\n";
    const auto first = text.find_first_not_of(kSpace);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string_view without_bom(std::string_view text) {
    return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

std::string lowercase(std::string_view text) {
    std::string result(text);
    for (char& letter : result) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return result;
}

std::string replaced(std::string text, std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
    for (const auto& [from, to] : pairs) {
        std::string result;
        std::size_t done = 0;
        for (auto at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
            result.append(text, done, at - done).append(to);
            done = at + from.size();
        }
        if (done > 0) {
            text = result.append(text, done);
        }
    }
    return text;
}

bool has_utf16_bom(std::string_view bytes) {
    return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::string decoded_text(std::string bytes) {
    if (!has_utf16_bom(bytes)) {
        bytes.erase(0, bytes.size() - without_bom(bytes).size());
        return bytes;
    }
    auto* const opened = ::iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(opened) == -1) {
        throw system_error("decode UTF-16");
    }
    const Handle<void, iconv_close> decoder(opened);
    // Two bytes of UTF-16 become at most three.
    std::string text(bytes.size() / 2 * 3, '\0');
    char* in = bytes.data();
    char* out = text.data();
    std::size_t unread = bytes.size();
    std::size_t room = text.size();
    ::iconv(decoder.get(), &in, &unread, &out, &room);
    text.resize(text.size() - room);
    if (unread > 0) {
        throw bad_input(
            fmt::format("line {}: the UTF-16 text is damaged or cut short", std::ranges::count(text, '\n') + 1),
            "save the file again, as UTF-8");
    }
    return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.push_back(text);
    return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string result;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        result.append(i == 0 ? "" : separator).append(parts[i]);
    }
    return result;
}

bool glob_matches(std::string_view pattern, std::string_view text) {
    std::size_t p = 0;
    std::size_t star = std::string_view::npos;
    std::size_t resume = 0;
    for (std::size_t t = 0; t < text.size();) {
        if (p < pattern.size() && pattern[p] == '*') {
            star = p++;
            resume = t;
        } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
            ++p;
            ++t;
        } else if (star != std::string_view::npos) {
            p = star + 1;
            t = ++resume;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::string suggest(std::string_view typed, const std::vector<std::string>& candidates) {
    const auto wanted = lowercase(typed.substr(0, 100));
    const std::string* best = nullptr;
    std::size_t best_distance = wanted.size() < 4 ? 2 : 3;
    for (const auto& candidate : candidates) {
        if (const auto distance = edit_distance(wanted, lowercase(candidate)); distance < best_distance) {
            best = &candidate;
            best_distance = distance;
        }
    }
    if (best != nullptr) {
        return fmt::format("did you mean '{}'?", *best);
    }
    return candidates.empty() ? "" : "use one of: " + join(candidates, ", ");
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shell_quoted(std::string_view text) {
    constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@";
    if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
        return std::string(text);
    }
    std::string result = "'";
    for (const char letter : text) {
        result += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
    return result + "'";
}

}  // namespace inquest
