#include "daemon/api/routes.h"

#include <memory>
#include <semaphore>

#include <fmt/core.h>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"
#include "base/version.h"
#include "format/table/csv.h"
#include "format/table/json.h"

namespace inquest {
namespace {

// More at once would only take memory, and time from the agents' batches.
constexpr int kQueriesAtOnce = 8;
constexpr std::chrono::seconds kLongestWaitForATurn{30};

using Turns = std::counting_semaphore<kQueriesAtOnce>;

void give_back(Turns* turns) {
    turns->release();
}

Response uncached(std::string content_type, std::string body) {
    return {200, std::move(content_type), std::move(body), {{"Cache-Control", "no-store"}}};
}

template <class Item>
std::string json_list(const std::vector<Item>& items, auto write) {
    std::vector<std::string> parts;
    std::transform(items.begin(), items.end(), std::back_inserter(parts), write);
    return "[" + join(parts, ", ") + "]";
}

std::string describe_kind(const QueryKind& kind) {
    return fmt::format("\n  {{\"name\": {}, \"summary\": {}, \"subject\": {}, \"fields\": {}, \"options\": {}}}",
                       json_string(kind.name), json_string(kind.summary),
                       kind.subject.empty() ? "null" : json_string(kind.subject), json_list(kind.fields, json_string),
                       json_list(kind.options, [](const auto& option) { return json_string(option.name); }));
}

Response list_kinds(const std::vector<QueryKind>& kinds) {
    return uncached("application/json", fmt::format("{{\"version\": {}, \"queries\": {}}}\n", json_string(version()),
                                                    json_list(kinds, describe_kind)));
}

Response answer_request(const Answers& answers, const std::string& command, const Request& request) {
    Parameters parameters;
    std::string format = "json";
    std::map<std::string, std::string> single;
    for (const auto& argument : request.arguments) {
        const auto& [name, value] = argument;
        if (name != "by" && name != "where" && !name.empty() && single.emplace(name, value).first->second != value) {
            throw bad_input(fmt::format("'{}' takes one value, but was given '{}' and '{}'", printable(name),
                                        printable(single[name]), printable(value)),
                            "give it once");
        }
        if (argument.first == "format") {
            format = argument.second;
        } else if (!argument.first.empty()) {
            parameters.push_back(argument);
        }
    }
    if (format != "json" && format != "csv") {
        throw bad_input(fmt::format("there is no format '{}'", format), "use json or csv");
    }
    const auto table = answers(parse_query(command, parameters, wall_seconds()));
    if (format == "json") {
        return uncached("application/json", to_json(table));
    }
    // CSV has no place for gaps, and a script must still be able to tell that there are some.
    auto response = uncached("text/csv; charset=utf-8", to_csv(table));
    response.headers.emplace_back("Inquest-Gaps", std::to_string(table.gaps.size()));
    return response;
}

}  // namespace

std::vector<Route> query_routes(const std::vector<QueryKind>& kinds, Answers answers, const Guard& readers) {
    const auto shared = std::make_shared<const Answers>(std::move(answers));
    const auto turns = std::make_shared<Turns>(kQueriesAtOnce);
    std::vector<Route> routes{
        {"GET", std::string(kApiPath), readers, [&kinds](const Request&) { return list_kinds(kinds); }}};
    for (const auto& kind : kinds) {
        const auto handle = [shared, turns, &kind](const Request& request) {
            if (!turns->try_acquire_for(kLongestWaitForATurn)) {
                return error_response(503, "too many queries are running", "ask again in a moment");
            }
            const Handle<Turns, give_back> turn(turns.get());
            return answer_request(*shared, kind.name, request);
        };
        routes.push_back({"GET", fmt::format("{}/{}", kApiPath, kind.name), readers, handle});
    }
    return routes;
}

}  // namespace inquest
