#include "core/condition.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/address.h"
#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> texts) {
    return std::ranges::find(texts, text) != texts.end();
}

bool is_glob(std::string_view value) {
    return value.find_first_of("*?") != std::string_view::npos;
}

bool is_digits(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Whatever the field: even a host is known by its address if it has no agent.
bool is_prefix(std::string_view value) {
    const auto slash = value.find('/');
    return slash != std::string_view::npos && is_digits(value.substr(slash + 1)) &&
           Address::parse(value.substr(0, slash));
}

// An IPv6 address has many spellings.
std::optional<Address> address_spelt_otherwise(std::string_view value) {
    const auto address = value.find(':') == std::string_view::npos ? std::nullopt : Address::parse(value);
    return address && address->text() != value ? address : std::nullopt;
}

// PBS writes job 600 as 600.SERVER, and a task of that array as 600[3].SERVER.
bool has_job_number(std::string_view job, std::string_view number) {
    if (job.starts_with("pbs:")) {
        job.remove_prefix(4);
        return job.starts_with(number) && (job == number || job[number.size()] == '.' || job[number.size()] == '[');
    }
    return job.starts_with("slurm:") && job.substr(6) == number;
}

bool is_job_number(std::string_view field, std::string_view value) {
    return field == "job" && value.find_first_of("0123456789") == 0;
}

bool matches(std::string_view field, std::string_view value, std::string_view text) {
    // A reason is a sentence, which may have capitals.
    if (field == "reason" ? glob_matches(lowercase(value), lowercase(text)) : glob_matches(value, text)) {
        return true;
    }
    if (is_job_number(field, value)) {
        return has_job_number(text, value);
    }
    if (is_prefix(value) || address_spelt_otherwise(value)) {
        const auto address = Address::parse(text);
        return address && Prefix::parse(value).contains(*address);
    }
    return false;
}

// Names of users, programs, files and sites keep their case.
std::string with_own_words_in_lower_case(std::string_view field, const std::string& value) {
    auto lower = lowercase(value);
    if (is_one_of(field, {"protocol", "opened", "basis", "op", "state", "method", "kind", "severity", "cause"}) ||
        is_one_of(lower, {"(kernel)", "(unattributed)", "(overflow)", "(other)", "(others)", "(no team)", "(unwatched)",
                          "(loopback)", "(on host)", "(no site)"})) {
        return lower;
    }
    const auto kind = lower.substr(0, lower.find(':') + 1);
    if (field == "job" && is_one_of(kind, {"slurm:", "pbs:", "pod:", "vm:", "container:", "unit:"})) {
        return kind + value.substr(kind.size());
    }
    return value;
}

}  // namespace

Condition Condition::parse(const std::string& text) {
    const auto equals = text.find('=');
    if (equals == std::string::npos || equals == 0) {
        throw bad_input(fmt::format("--where '{}' is not a condition", text), "write FIELD=VALUE, such as user=alice");
    }
    if (text[equals - 1] == ':') {
        return {.field = lowercase(text.substr(0, equals - 1)),
                .pattern = printable(text.substr(equals + 1)),
                .is_literal = true};
    }
    const bool negated = text[equals - 1] == '!';
    const auto field = lowercase(text.substr(0, equals - (negated ? 1 : 0)));
    const auto value = with_own_words_in_lower_case(field, printable(text.substr(equals + 1)));
    if (is_prefix(value)) {
        Prefix::parse(value);
    }
    if (const auto mark = value.find('_'); field == "job" && mark != std::string::npos &&
                                           is_digits(value.substr(0, mark)) && is_digits(value.substr(mark + 1))) {
        throw bad_input(fmt::format("a task of a Slurm array is known by its own number, not as {}", value),
                        fmt::format("`sacct -j {} -o JobIDRaw` prints it, and job={} is the whole array", value,
                                    value.substr(0, mark)));
    }
    return {field, value, negated};
}

std::vector<std::string> Condition::values() const {
    auto all = alternatives;
    all.insert(all.begin(), pattern);
    return all;
}

bool Condition::accepts(std::string_view text) const {
    const auto task = arrays_of_tasks.find(text);
    return accepts_job(text, task != arrays_of_tasks.end() ? task->second : std::string_view());
}

bool Condition::accepts_job(std::string_view job, std::string_view array) const {
    const auto is_match = [&](const std::string& value) {
        return is_literal ? value == job : matches(field, value, job) || (!array.empty() && array == value);
    };
    return (is_match(pattern) || std::ranges::any_of(alternatives, is_match)) != negated;
}

bool Condition::names_values() const {
    return !negated && (is_literal || !is_glob(pattern));
}

std::optional<std::vector<std::string>> Condition::accepted_texts() const {
    auto all = values();
    const auto stands_for_more = [&](const std::string& value) {
        return field == "reason" || is_glob(value) || is_job_number(field, value) || is_prefix(value) ||
               address_spelt_otherwise(value);
    };
    return negated || (!is_literal && std::ranges::any_of(all, stands_for_more)) ? std::nullopt
                                                                                 : std::optional(std::move(all));
}

std::optional<Filter> Condition::narrowing() const {
    if (is_literal) {
        return Filter{field, values()};
    }
    Filter filter{field};
    for (const auto& value : values()) {
        if (negated || field == "reason" || is_prefix(value) || address_spelt_otherwise(value) ||
            !filter.add_glob(value)) {
            return std::nullopt;
        }
        if (is_job_number(field, value)) {
            filter.values.push_back("slurm:" + value);
            filter.prefixes.push_back("pbs:" + value);
        }
    }
    for (const auto& [task, array] : arrays_of_tasks) {
        filter.values.push_back(task);
    }
    return filter;
}

std::string Condition::text() const {
    return field + (is_literal ? ":=" : negated ? "!=" : "=") + join(values(), " or ");
}

void add_condition(std::vector<Condition>& where, Condition condition) {
    const auto earlier = std::ranges::find_if(where, [&](const Condition& other) {
        return other.field == condition.field && other.names_values() && other.is_literal == condition.is_literal;
    });
    if (earlier == where.end() || !condition.names_values()) {
        where.push_back(std::move(condition));
        return;
    }
    for (auto& value : condition.values()) {
        if (value != earlier->pattern && std::ranges::count(earlier->alternatives, value) == 0) {
            earlier->alternatives.push_back(std::move(value));
        }
    }
}

std::vector<Condition> conditions_of(const Match& match) {
    std::vector<Condition> where;
    for (const auto& [field, patterns] : match.fields) {
        if (!patterns.empty()) {
            where.push_back({field, patterns.front(), false, {patterns.begin() + 1, patterns.end()}});
        }
    }
    return where;
}

std::vector<std::string> fields_in(std::vector<std::string> by, const std::vector<Condition>& where) {
    const auto add = [&](const std::string& field) {
        if (std::ranges::count(by, field) == 0) {
            by.push_back(field);
        }
    };
    for (const auto& condition : where) {
        add(condition.field);
        if (!condition.arrays_of_tasks.empty()) {
            add("array");
        }
    }
    return by;
}

std::vector<std::string> condition_texts(const std::vector<Condition>& where) {
    std::vector<std::string> texts;
    for (const auto& condition : where) {
        for (const auto& value : condition.values()) {
            texts.push_back(Condition{condition.field, value, condition.negated, {}, {}, condition.is_literal}.text());
        }
    }
    return texts;
}

}  // namespace inquest
