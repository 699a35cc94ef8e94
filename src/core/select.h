#pragma once

#include <functional>

#include "core/history.h"
#include "core/query.h"

namespace inquest {

// A field that a rule computes at query time, such as the tenant.
struct DerivedField {
    std::string name;
    std::vector<std::string> needs;
    std::function<std::string(const Rows& rows, std::size_t row)> text;

    // Filters on `needs`. Every row whose field passes `wanted` passes one of them. Nothing if there are no such.
    std::function<std::optional<std::vector<Filter>>(const Filter& wanted)> sources;
};

struct Selection {
    const Dataset* dataset = nullptr;
    TimeRange range;
    Seconds step = 0;
    std::vector<std::string> by;
    std::vector<Condition> where;
    std::vector<DerivedField> derived;
    std::vector<Filter> filters;  // Passed to the store as they are.
    UtcOffsets utc_offsets;
    std::size_t max_bytes = kMaxScanBytes;
};

// The query's range, step, fields and conditions. `--by none` asks for one sum of everything.
Selection selection_for(const Query& query, const Dataset& dataset, std::vector<std::string> default_by);

// A scan with what stores leave out: globs and negation, derived fields, names that came late, and time zones.
// An unknown field is bad input.
Scanned select(const History& history, const Selection& selection);

// `more` has the keys of `sum`, and steps that are no longer.
void add_steps(Scanned& sum, const Scanned& more);

// Filters `rows` and sums them by other keys. Every field is a key of `rows` or is derived.
Rows regroup(const Rows& rows, const std::vector<std::string>& by, const std::vector<Condition>& where,
             const std::vector<DerivedField>& derived = {});

// Refuses a field of `by` or `where` that is not among `known`, and a uid or port that is no number.
void check_fields(const std::vector<std::string>& by, const std::vector<Condition>& where,
                  const std::vector<std::string>& known);

}  // namespace inquest
