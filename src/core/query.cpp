#include "core/query.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace inquest {
namespace {

constexpr Seconds kDefaultLookBack = 10 * kMinute;
constexpr Seconds kMaxSteps = 100'000;
constexpr std::size_t kMaxParameters = 100;

Condition parse_condition(const std::string& text) {
    const auto equals = text.find('=');
    if (equals == std::string::npos || equals == 0) {
        throw bad_input(fmt::format("--where '{}' is not a condition", text), "write FIELD=VALUE, such as user=alice");
    }
    const bool negated = text[equals - 1] == '!';
    return {text.substr(0, equals - (negated ? 1 : 0)), printable(text.substr(equals + 1)), negated};
}

void add_fields(std::vector<std::string>& by, const std::string& text) {
    for (const auto part : split(text, ',')) {
        const std::string field(trim(part));
        if (field.empty()) {
            throw bad_input(fmt::format("--by '{}' has an empty field", text), "write --by user,program");
        }
        if (std::find(by.begin(), by.end(), field) == by.end()) {
            by.push_back(field);
        }
    }
}

}  // namespace

bool Condition::accepts(std::string_view candidate) const {
    return glob_matches(pattern, candidate) != negated;
}

std::string Query::option(const std::string& name) const {
    const auto found = options.find(name);
    return found == options.end() ? "" : found->second;
}

Query parse_query(std::string command, const Parameters& parameters, Seconds now) {
    if (parameters.size() > kMaxParameters) {
        throw bad_input(fmt::format("a query may have at most {} options", kMaxParameters));
    }
    // The running second is included: an agent that has just stopped stored it.
    Query query{.command = std::move(command), .range = {0, now + 1}, .now = now};
    std::optional<Seconds> since;
    for (const auto& [name, value] : parameters) {
        if (name == "subject") {
            query.subject = value;
        } else if (name == "since") {
            since = parse_time(value, now);
        } else if (name == "until") {
            query.range.until = value == "now" ? now + 1 : parse_time(value, now);
        } else if (name == "by") {
            add_fields(query.by, value);
        } else if (name == "where") {
            query.where.push_back(parse_condition(value));
        } else if (name == "limit") {
            const auto limit = parse_number<std::size_t>(value);
            if (!limit) {
                throw bad_input(fmt::format("--limit '{}' is not a number of rows", value), "write 0 for every row");
            }
            query.limit = *limit;
        } else if (name == "every") {
            const auto step_ns = parse_duration_ns(value).value_or(0);
            if (step_ns == 0 || step_ns % kNsPerSecond != 0) {
                throw bad_input(fmt::format("--every '{}' is not a whole number of seconds", value),
                                "write 1s, 5m or 1h");
            }
            query.every = step_ns / kNsPerSecond;
        } else {
            query.options[name] = value;
        }
    }
    query.range.since = since.value_or(std::max<Seconds>(0, std::min(query.range.until, now) - kDefaultLookBack));
    if (query.range.length() <= 0) {
        throw bad_input(fmt::format("--since ({}) must be before --until ({})", format_time(query.range.since),
                                    format_time(query.range.until)));
    }
    if (query.every > 0 && query.range.length() / query.every > kMaxSteps) {
        throw bad_input(fmt::format("a series may have at most {} steps", kMaxSteps),
                        "raise --every or shorten the range");
    }
    return query;
}

Parameters to_parameters(const Query& query) {
    Parameters parameters;
    if (!query.subject.empty()) {
        parameters.emplace_back("subject", query.subject);
    }
    parameters.insert(parameters.end(), query.options.begin(), query.options.end());
    parameters.emplace_back("since", format_time(query.range.since));
    parameters.emplace_back("until", format_time(query.range.until));
    if (!query.by.empty()) {
        parameters.emplace_back("by", join(query.by, ","));
    }
    for (const auto& condition : query.where) {
        parameters.emplace_back("where", condition.text());
    }
    if (query.limit != kDefaultLimit) {
        parameters.emplace_back("limit", std::to_string(query.limit));
    }
    if (query.every > 0) {
        parameters.emplace_back("every", fmt::format("{}s", query.every));
    }
    return parameters;
}

std::string command_line(const Query& query) {
    std::string line = "inquest " + query.command;
    for (const auto& [name, value] : to_parameters(query)) {
        line += name == "subject" ? " " + shell_quoted(value) : fmt::format(" --{} {}", name, shell_quoted(value));
    }
    return line;
}

}  // namespace inquest
