#pragma once

#include <functional>

#include "links/usage/hours.h"

namespace inquest::usage {

// The fields that usage has of an owner.
const std::vector<std::string>& owner_field_names();

// `team` if there are any teams, and else `user`.
std::vector<std::string> asked_fields(const QueryInput& input);

// The conditions but those on the link.
std::vector<Condition> conditions_on_owners(const Query& query);

// Those that the conditions choose. An unknown name is bad input.
std::vector<const LinkConfig*> asked_links(const QueryInput& input);

// For make_hours() and read_hours(). Their owners must then be read through a Grouping, which applies a reader's limit.
LinkInput hours_input(const QueryInput& input);

// Sorts the owners of usage hours into the groups that a query asks for.
class Grouping {
public:
    using Take =
        std::function<void(const Hour& hour, std::size_t group, bool is_counted, std::span<const std::uint64_t> bytes)>;

    Grouping(const QueryInput& input, std::vector<std::string> by);

    // Calls `take` with the bytes of each owner that passes the query's conditions, hour after hour.
    void read(std::span<const Hour> hours, const Take& take);

    // Groups are numbered as they are first read.
    std::vector<std::string> keys_of(std::size_t group) const;

private:
    std::optional<std::size_t> group_of(const Rows& rows, std::size_t row);

    std::vector<Condition> where_;
    const Limit* limit_;
    std::vector<DerivedField> fields_;
    std::vector<std::string> keys_;  // That are read. The last is `counted`.
    Rows groups_;
    Rows seen_;
    std::vector<std::optional<std::size_t>> groups_of_seen_;
};

}  // namespace inquest::usage
