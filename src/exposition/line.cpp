#include "exposition/line.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxExemplarLetters = 128;

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool is_blank(char letter) {
    return letter == ' ' || letter == '\t';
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
        if (at_end() || is_digit(rest_.front())) {
            throw expected("a name");
        }
        const auto found = take_while([&](char letter) {
            return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
                   letter == '_' || (of_metric && letter == ':');
        });
        if (found.empty()) {
            throw expected("a name");
        }
        return found;
    }

    long double number(std::string_view what, bool finite) {
        const auto before = rest_;
        const auto value = parse_sample_value(word());
        if (!value || (finite && !std::isfinite(static_cast<double>(*value)))) {
            rest_ = before;
            throw expected(what);
        }
        return *value;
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
        std::sort(found.begin(), found.end());
        const auto twice = std::adjacent_find(found.begin(), found.end(),
                                              [](const auto& a, const auto& b) { return a.first == b.first; });
        if (twice != found.end()) {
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
            if (take('n')) {
                text += '\n';
            } else if (take('"')) {
                text += '"';
            } else {
                take('\\');
                text += '\\';
            }
        }
    }

    std::string_view rest_;
    bool strict_;
};

void skip_exemplar(LineReader& reader) {
    reader.expect('#');
    reader.expect_separator();
    std::size_t letters = 0;
    for (const auto& [name, value] : reader.labels()) {
        letters += name.size() + std::count_if(value.begin(), value.end(), [](char c) { return (c & 0xc0) != 0x80; });
    }
    if (letters > kMaxExemplarLetters) {
        throw bad_input(fmt::format("an exemplar's labels are longer than {} characters", kMaxExemplarLetters));
    }
    reader.expect_separator();
    reader.number("an exemplar's value", false);
    if (reader.take(' ')) {
        reader.number("an exemplar's timestamp", true);
    }
}

void read_open_metrics_tail(LineReader& reader, Sample& sample) {
    if (!reader.take(' ')) {
        return;
    }
    if (!reader.at('#')) {
        sample.unix_seconds = reader.number("a timestamp", true);
        if (!reader.take(' ')) {
            return;
        }
    }
    skip_exemplar(reader);
    sample.has_exemplar = true;
}

void read_text_tail(LineReader& reader, Sample& sample) {
    reader.skip_optional_blanks();
    if (reader.at_end()) {
        return;
    }
    const auto milliseconds = parse_number<std::int64_t>(reader.rest());
    if (!milliseconds) {
        throw reader.expected("a timestamp in milliseconds");
    }
    reader.word();
    sample.unix_seconds = static_cast<double>(*milliseconds) / 1000;
}

}  // namespace

std::optional<long double> parse_sample_value(std::string_view text) {
    const bool negative = text.starts_with('-');
    text.remove_prefix(negative || text.starts_with('+') ? 1 : 0);
    std::optional<long double> size;
    if (const auto whole = parse_number<std::uint64_t>(text)) {
        size = *whole;
    } else if (!text.empty() && (is_digit(text.front()) || text.front() == '.')) {
        size = parse_number<double>(text);
    } else if (const auto word = lowercase(text); word == "inf" || word == "infinity") {
        size = std::numeric_limits<long double>::infinity();
    } else if (word == "nan") {
        size = std::numeric_limits<long double>::quiet_NaN();
    }
    return size && negative ? -*size : size;
}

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
    if (format == PageFormat::open_metrics) {
        read_open_metrics_tail(reader, sample);
    } else {
        read_text_tail(reader, sample);
    }
    if (!reader.at_end()) {
        throw reader.expected("the end of the line");
    }
    return sample;
}

}  // namespace inquest
