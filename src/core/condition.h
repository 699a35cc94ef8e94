// What --where means.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/match.h"
#include "core/rows.h"

namespace inquest {

// FIELD=VALUE or FIELD!=VALUE. A value is a glob, an address prefix, or for `job` a job's number. An empty one matches
// what is unknown. FIELD:=VALUE is just that text. Of a list of conditions, all must hold.
struct Condition {
    std::string field;
    std::string pattern;
    bool negated = false;
    std::vector<std::string> alternatives;                            // Other values that will do as well as `pattern`.
    std::map<std::string, std::string, std::less<>> arrays_of_tasks;  // For job numbers: see job_data.h.
    bool is_literal = false;

    // Puts inquest's own words into lower case. What is no condition, or has a broken prefix, is bad input.
    static Condition parse(const std::string& text);

    std::vector<std::string> values() const;
    bool accepts(std::string_view text) const;

    // Where a row's array is known. Another cluster may have given a task's number to another job.
    bool accepts_job(std::string_view job, std::string_view array) const;

    // Neither a glob nor a negation. Two such on one field could never both hold.
    bool names_values() const;

    // All the texts that it accepts, if they can be listed.
    std::optional<std::vector<std::string>> accepted_texts() const;

    // A filter that accepts at least what it does. Nothing if that would be everything.
    std::optional<Filter> narrowing() const;

    // For people: "user=alice or bob".
    std::string text() const;
    bool operator==(const Condition&) const = default;
};

// As one more --where does: a second value for a field is an alternative to the first.
void add_condition(std::vector<Condition>& where, Condition condition);

// One for each field of the rule.
std::vector<Condition> conditions_of(const Match& match);

// The fields of `by`, and those that the conditions read, each once.
std::vector<std::string> fields_in(std::vector<std::string> by, const std::vector<Condition>& where);

// Each --where that gives these conditions.
std::vector<std::string> condition_texts(const std::vector<Condition>& where);

}  // namespace inquest
