#include "core/query.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace inquest {
namespace {

constexpr Seconds kDefaultLookBack = 10 * kMinute;
constexpr Seconds kMaxSteps = 100'000;
constexpr std::size_t kMaxParameters = 100;

// A time of day is the latest such. As the end of a range that would leave nothing, it is the one still to come: later
// today, or after a start such as 22:00 in the night ahead. The range then runs up to now.
bool is_still_to_come(const std::string& until, const std::string& since, Seconds now) {
    const auto clock = read_time_of_day(until);
    return clock && (local_time_on_day(now, 0, *clock) > now || (read_time_of_day(since) > clock));
}

void add_fields(std::vector<std::string>& by, const std::string& text) {
    for (const auto part : split(text, ',')) {
        const auto field = lowercase(trim(part));
        if (field.empty()) {
            throw bad_input(fmt::format("--by '{}' has an empty field", text), "write --by user,program");
        }
        if (std::find(by.begin(), by.end(), field) == by.end()) {
            by.push_back(field);
        }
    }
}

}  // namespace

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
    std::string typed_since;
    std::string typed_until;
    for (const auto& [name, value] : parameters) {
        if (name == "subject") {
            query.subject = value;
        } else if (name == "since") {
            since = parse_time(value, now);
            typed_since = value;
        } else if (name == "until") {
            query.range.until = lowercase(value) == "now" ? now + 1 : parse_time(value, now);
            typed_until = value;
        } else if (name == "by") {
            add_fields(query.by, value);
        } else if (name == "where") {
            add_condition(query.where, Condition::parse(value));
        } else if (name == "sort" || name == "find" || name == "section") {
            (name == "sort" ? query.paging.sort : name == "find" ? query.paging.find : query.paging.section) = value;
        } else if (name == "offset") {
            query.paging.offset = parse_number<std::size_t>(value);
            if (!query.paging.offset) {
                throw bad_input(fmt::format("--offset '{}' is not a number of rows", value));
            }
        } else if (name == "seen_by") {
            query.seen_by.push_back(Condition::parse(value));
        } else if (name == "utc_offset") {
            query.utc_offsets = UtcOffsets::parse(value);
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
    if (query.range.length() <= 0 && is_still_to_come(typed_until, typed_since, now)) {
        query.range.until = now + 1;
    }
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
    for (const auto& text : condition_texts(query.where)) {
        parameters.emplace_back("where", text);
    }
    for (const auto& text : condition_texts(query.seen_by)) {
        parameters.emplace_back("seen_by", text);
    }
    const Paging& paging = query.paging;
    for (const auto& [name, value] : {std::pair{"section", paging.section},
                                      {"find", paging.find},
                                      {"sort", paging.sort},
                                      {"offset", paging.offset ? std::to_string(*paging.offset) : ""}}) {
        if (!value.empty()) {
            parameters.emplace_back(name, value);
        }
    }
    if (query.limit != kDefaultLimit) {
        parameters.emplace_back("limit", std::to_string(query.limit));
    }
    if (query.every > 0) {
        parameters.emplace_back("every", fmt::format("{}s", query.every));
    }
    if (query.every == 0 ? query.utc_offsets != UtcOffsets{}
                         : query.utc_offsets.common_step(query.every) != query.every) {
        parameters.emplace_back("utc_offset", query.utc_offsets.text());
    }
    return parameters;
}

std::string command_line(const Query& query) {
    std::string line = "inquest " + query.command;
    for (const auto& [name, value] : to_parameters(query)) {
        if (name == "utc_offset" || name == "seen_by") {
            continue;
        }
        line += name == "subject" ? " " + shell_quoted(value) : fmt::format(" --{} {}", name, shell_quoted(value));
    }
    return line;
}

}  // namespace inquest
