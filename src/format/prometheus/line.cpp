#include "format/prometheus/line.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kInLabelName = "abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
constexpr std::string_view kInMetricName = "abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:";

// The text format allows any run of blanks between tokens. OpenMetrics allows exactly one space, in fixed places.
struct LineReader {
    std::string_view rest;
    bool strict;

    void require(bool holds, std::string_view what) const {
        if (!holds) {
            const auto place = rest.empty() ? "the end of the line" : "'" + printable(rest.substr(0, 30)) + "'";
            throw bad_input(fmt::format("expected {} at {}", what, place));
        }
    }

    std::string_view take_up_to(std::size_t end) {
        const auto taken = rest.substr(0, end);
        rest.remove_prefix(taken.size());
        return taken;
    }

    bool take(char letter) { return rest.starts_with(letter) && !take_up_to(1).empty(); }
    bool skip_blanks() { return !strict && !take_up_to(rest.find_first_not_of(kBlanks)).empty(); }
    void separator() { require(skip_blanks() || take(' '), "a space"); }
    std::string_view next_word() const { return rest.substr(0, rest.find_first_of(kBlanks)); }

    bool take_token(char letter) {
        skip_blanks();
        return take(letter);
    }

    // One with other letters is quoted. OpenMetrics quotes no name that does not need it.
    std::string name(std::string_view letters) {
        skip_blanks();
        if (rest.starts_with('"')) {
            auto text = quoted();
            const bool is_plain =
                text.find_first_not_of(letters) == std::string::npos && text.find_first_of(kDigits) > 0;
            require(!text.empty() && !(strict && is_plain), "a name");
            return text;
        }
        require(rest.find_first_of(letters) == 0 && kDigits.find(rest[0]) == std::string_view::npos, "a name");
        return std::string(take_up_to(rest.find_first_not_of(letters)));
    }

    // A whole number keeps all its 64 bits.
    long double number(std::string_view what, bool finite) {
        const auto digits = next_word().substr(rest.starts_with('+') && !rest.starts_with("+-") ? 1 : 0);
        std::optional<long double> value = parse_number<std::uint64_t>(digits);
        value = value ? value : std::optional<long double>(parse_number<double>(digits));
        require(value && !digits.ends_with(')') && (!finite || std::isfinite(*value)), what);
        take_up_to(next_word().size());
        return *value;
    }

    // A backslash before anything but n, a quote or another backslash stands for itself.
    std::string quoted() {
        require(take_token('"'), "'\"'");
        std::string text(take_up_to(rest.find_first_of("\"\\")));
        while (take('\\')) {
            text += take('n') ? "\n" : rest.find_first_of("\"\\") == 0 ? take_up_to(1) : "\\";
            text += take_up_to(rest.find_first_of("\"\\"));
        }
        require(take('"'), "'\"'");
        return text;
    }

    // A metric that has no name yet finds it among them, quoted and without a value.
    Labels labels(std::string& metric) {
        Labels found;
        for (bool first = true; !take_token('}'); first = false) {
            require(first || take(','), "','");
            if (!strict && take_token('}')) {
                break;
            }
            const bool may_name_metric = metric.empty() && rest.starts_with('"');
            auto label = name(kInLabelName);
            if (take_token('=')) {
                found.emplace_back(std::move(label), quoted());
            } else {
                require(may_name_metric, "'='");
                metric = std::move(label);
            }
        }
        require(!metric.empty(), "the metric's name");
        std::ranges::sort(found);
        const auto twice = std::ranges::adjacent_find(found, {}, &Labels::value_type::first);
        if (twice != found.end()) {
            throw bad_input(fmt::format("the label '{}' is given twice", twice->first.substr(0, 80)));
        }
        return found;
    }
};

}  // namespace

std::optional<Metadata> parse_metadata(std::string_view line, ExpositionFormat format) {
    LineReader reader{line.substr(1), format == ExpositionFormat::open_metrics};
    reader.require(reader.skip_blanks() || !reader.strict || reader.take(' '), "a space");
    const auto keyword = reader.next_word();
    if (!reader.strict && keyword != "TYPE") {
        return std::nullopt;
    }
    reader.require(keyword == "TYPE" || keyword == "HELP" || keyword == "UNIT", "TYPE, HELP, UNIT or EOF");
    reader.take_up_to(keyword.size());
    reader.separator();
    auto name = reader.name(kInMetricName);
    reader.separator();
    return Metadata{keyword, std::move(name), reader.rest};
}

Sample parse_sample(std::string_view line, ExpositionFormat format) {
    LineReader reader{line, format == ExpositionFormat::open_metrics};
    Sample sample{.name = line.starts_with('{') ? "" : reader.name(kInMetricName)};
    bool separated = reader.skip_blanks();
    if (reader.take('{')) {
        sample.labels = reader.labels(sample.name);
        separated = reader.skip_blanks() || !reader.strict;
    }
    reader.require(separated || reader.take(' '), "a space");
    sample.value = reader.number("a value", false);
    // An exemplar may end the line. It is not read.
    reader.rest = reader.strict ? reader.rest.substr(0, reader.rest.find(" # ")) : reader.rest;
    if (reader.skip_blanks()) {
        const auto milliseconds = parse_number<std::int64_t>(reader.rest);
        reader.require(milliseconds.has_value(), "a timestamp in milliseconds");
        sample.unix_seconds = static_cast<double>(*milliseconds) / 1000;
        return sample;
    }
    if (reader.take(' ')) {
        sample.unix_seconds = reader.number("a timestamp", true);
    }
    reader.require(reader.rest.empty(), "the end of the line");
    return sample;
}

}  // namespace inquest
