#include "exposition/line.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool is_blank(char letter) {
    return letter == ' ' || letter == '\t';
}

// A decimal number, an infinity or NaN. A whole number keeps all its 64 bits.
std::optional<long double> parse_sample_value(std::string_view text) {
    if (text.starts_with('+') && !text.starts_with("+-")) {
        text.remove_prefix(1);
    }
    if (const auto whole = parse_number<std::uint64_t>(text)) {
        return *whole;
    }
    return text.ends_with(')') ? std::nullopt : parse_number<double>(text);
}

// The text format allows any run of blanks between tokens. OpenMetrics allows exactly one space, in fixed places.
class LineReader {
public:
    LineReader(std::string_view line, PageFormat format) : rest_(line), strict_(format == PageFormat::open_metrics) {}

    bool at_end() const { return rest_.empty(); }
    bool at(char letter) const { return rest_.starts_with(letter); }
    std::string_view rest() const { return rest_; }

    bool take(char letter) {
        const bool found = at(letter);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    void expect(char letter) {
        if (!take(letter)) {
            throw expected(fmt::format("'{}'", letter));
        }
    }

    void skip_optional_blanks() {
        if (!strict_) {
            take_while(is_blank);
        }
    }

    void expect_separator() {
        if (strict_ ? !take(' ') : take_while(is_blank).empty()) {
            throw expected("a space");
        }
    }

    std::string_view word() {
        return take_while([](char letter) { return !is_blank(letter); });
    }

    std::string_view name(bool of_metric) {
        const bool begins_with_digit = !at_end() && is_digit(rest_.front());
        const auto found = take_while([&](char letter) {
            return !begins_with_digit && ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                                          is_digit(letter) || letter == '_' || (of_metric && letter == ':'));
        });
        return found.empty() ? throw expected("a name") : found;
    }

    long double number(std::string_view what, bool finite) {
        const auto before = *this;
        const auto value = parse_sample_value(word());
        return value && (!finite || std::isfinite(*value)) ? *value : throw before.expected(what);
    }

    Labels labels() {
        Labels found;
        expect('{');
        skip_optional_blanks();
        while (!take('}')) {
            if (!found.empty()) {
                expect(',');
                skip_optional_blanks();
                if (!strict_ && take('}')) {
                    break;
                }
            }
            const auto label = name(false);
            skip_optional_blanks();
            expect('=');
            skip_optional_blanks();
            found.emplace_back(label, quoted());
            skip_optional_blanks();
        }
        std::ranges::sort(found);
        if (const auto twice = std::ranges::adjacent_find(found, {}, &Labels::value_type::first);
            twice != found.end()) {
            throw bad_input(fmt::format("the label '{}' is given twice", twice->first.substr(0, 80)));
        }
        return found;
    }

    Error expected(std::string_view what) const {
        return bad_input(fmt::format("expected {} at {}", what,
                                     at_end() ? "the end of the line" : "'" + printable(rest_.substr(0, 30)) + "'"));
    }

private:
    template <class Predicate>
    std::string_view take_while(Predicate holds) {
        const auto taken = rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), holds) - rest_.begin());
        rest_.remove_prefix(taken.size());
        return taken;
    }

    // A backslash before anything but n, a quote or another backslash stands for itself.
    std::string quoted() {
        expect('"');
        std::string text;
        for (;;) {
            text += take_while([](char letter) { return letter != '"' && letter != '\\'; });
            if (!take('\\')) {
                expect('"');
                return text;
            }
            const char escaped = at('n') ? 'n' : at('"') ? '"' : '\\';
            take(escaped);
            text += escaped == 'n' ? '\n' : escaped;
        }
    }

    std::string_view rest_;
    bool strict_;
};

}  // namespace

std::optional<Metadata> parse_metadata(std::string_view line, PageFormat format) {
    const bool strict = format == PageFormat::open_metrics;
    LineReader reader(line, format);
    reader.expect('#');
    if (strict) {
        reader.expect_separator();
    }
    reader.skip_optional_blanks();
    const auto before = reader;
    Metadata metadata{.keyword = reader.word()};
    if (!strict && metadata.keyword != "TYPE") {
        return std::nullopt;
    }
    if (metadata.keyword != "TYPE" && metadata.keyword != "HELP" && metadata.keyword != "UNIT") {
        throw before.expected("TYPE, HELP, UNIT or EOF");
    }
    reader.expect_separator();
    metadata.name = reader.name(true);
    reader.expect_separator();
    metadata.text = reader.rest();
    return metadata;
}

Sample parse_sample(std::string_view line, PageFormat format) {
    LineReader reader(line, format);
    Sample sample{.name = std::string(reader.name(true))};
    auto ahead = reader;
    ahead.skip_optional_blanks();
    const bool labelled = ahead.at('{');
    if (labelled) {
        reader = ahead;
        sample.labels = reader.labels();
    }
    if (labelled && format == PageFormat::text) {
        reader.skip_optional_blanks();
    } else {
        reader.expect_separator();
    }
    sample.value = reader.number("a value", false);
    reader.skip_optional_blanks();
    if (format == PageFormat::text && !reader.at_end()) {
        const auto milliseconds = parse_number<std::int64_t>(reader.rest());
        sample.unix_seconds = milliseconds ? static_cast<double>(*milliseconds) / 1000
                                           : throw reader.expected("a timestamp in milliseconds");
        return sample;
    }
    // An exemplar may end the line. It is not read.
    if (!reader.rest().starts_with(" # ") && reader.take(' ')) {
        sample.unix_seconds = reader.number("a timestamp", true);
    }
    if (!reader.at_end() && !reader.rest().starts_with(" # ")) {
        throw reader.expected("the end of the line");
    }
    return sample;
}

}  // namespace inquest
