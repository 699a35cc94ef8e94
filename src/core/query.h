#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/utc_offsets.h"
#include "core/condition.h"
#include "core/paging.h"

namespace inquest {

constexpr std::size_t kDefaultLimit = 20;

struct Query {
    std::string command;  // "who", "explain"...
    std::string subject;  // The command's positional argument.
    TimeRange range;
    Seconds now = 0;
    std::vector<std::string> by;  // Empty for the command's own default.
    std::vector<Condition> where;
    std::size_t limit = kDefaultLimit;           // 0 for every row.
    Seconds every = 0;                           // The step of a series; 0 for one sum.
    std::map<std::string, std::string> options;  // The command's own, such as "link".
    UtcOffsets utc_offsets;                      // The reader's, by which steps of hours and days are cut.
    std::vector<Condition> seen_by;              // If there are any, it is answered as for a reader with this limit.
    Paging paging;

    std::string option(const std::string& name) const;
    bool operator==(const Query&) const = default;
};

// Options of a command line without their dashes, or the arguments of a URL.
using Parameters = std::vector<std::pair<std::string, std::string>>;

Query parse_query(std::string command, const Parameters& parameters, Seconds now);

// The reverse, with absolute times.
Parameters to_parameters(const Query& query);

// The command that a user can paste to ask the same.
std::string command_line(const Query& query);

// A store on this host or a hub, to those who only ask.
using Answers = std::function<Table(const Query&)>;

}  // namespace inquest
