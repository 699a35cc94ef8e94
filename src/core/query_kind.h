#pragma once

#include <string>
#include <vector>

#include "core/config.h"
#include "core/history.h"
#include "core/query.h"

namespace inquest {

struct QueryInput {
    const Query& query;
    const History& history;
    const Config& config;
};

// A question that history can answer. Each becomes a command and a route of the API.
struct QueryKind {
    struct Option {
        std::string name;
        std::string value_name;
        std::string help;
    };

    std::string name;
    std::string summary;
    std::string subject;              // What its positional argument is called, if it needs one.
    std::vector<std::string> fields;  // For --by and --where, as the help lists them.
    std::vector<Option> options;
    bool can_be_live = false;  // Its command takes --live.
    std::function<Table(const QueryInput& input)> answer;
};

// An unknown command or option, or a missing subject, is bad input.
Table answer(const std::vector<QueryKind>& kinds, const Query& query, const History& history, const Config& config);

}  // namespace inquest
