// The fields that say more of a row's owner: its job's name and account, its group and its team.
#pragma once

#include "core/query_kind.h"
#include "core/select.h"

namespace inquest {

// `fields` with those after `job`.
std::vector<std::string> with_owner_fields(std::vector<std::string> fields);

bool is_owner_field(std::string_view field);

// All of a user's groups, with colons between them. Rules for teams read it, and queries do not offer it.
constexpr std::string_view kAllGroups = "groups";

// For rows of the range that have these keys. A field that is among them is left to them. History is read when a field
// is first used, so they refer to both arguments, and are for one thread.
std::vector<DerivedField> owner_fields(const History& history, const Config& config, TimeRange range,
                                       const std::vector<std::string>& keys);

// The same with `tenant`: all that a limit may name.
std::vector<DerivedField> limit_fields(const History& history, const Config& config, TimeRange range,
                                       const std::vector<std::string>& keys);

// `select` with those fields.
Scanned select_by_owner(const History& history, const Config& config, Selection selection);

// Adds `cluster` to a `by` that would sum two clusters' jobs of one number.
std::vector<std::string> with_clusters_apart(std::vector<std::string> by, const History& history, TimeRange range);

// Refuses a team that is not configured, and notes a job's number that two clusters have.
void check_owner_filters(Table& table, const QueryInput& input);

// For an answer that is made of this dataset, and may be empty although the conditions match some of its rows.
void note_unmatched_owners(Table& table, const QueryInput& input, const Dataset& dataset,
                           const std::vector<Condition>& where, bool has_answer);

}  // namespace inquest
