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

    std::vector<std::string> lacks;  // Of "by", "where" and "every", which its command then does not offer.

    // Its answer is right on a part of the history, and takes nobody's name from the configuration. Otherwise a limited
    // reader is refused.
    bool can_be_limited = false;

    // Without --since, the range that it is about in place of the last ten minutes, and that in words. It may use up an
    // option, and gets the reader's time zone.
    std::function<TimeRange(Query& query)> usual_range;
    std::string usual_since;

    std::function<Table(const QueryInput& input)> answer;
};

// A usual range: so many days before the end of the query's, from the start of an hour.
TimeRange last_days(const Query& query, Seconds days);

// `local_zone` is for a query that was typed on this host.
Query parse_query(const QueryKind& kind, const Parameters& parameters, Seconds now, bool local_zone);

// An unknown command is bad input.
const QueryKind& kind_named(const std::vector<QueryKind>& kinds, const std::string& command);

// An unknown command or option, or a missing subject, is bad input.
Table answer(const std::vector<QueryKind>& kinds, const Query& query, const History& history, const Config& config);

}  // namespace inquest
