#include "daemon/api/routes.h"

#include <memory>
#include <thread>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/version.h"
#include "daemon/api/query_queue.h"
#include "format/table/csv.h"
#include "format/table/json.h"

namespace inquest {
namespace {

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

Response answer_request(const Answers& answers, const QueryKind& kind, const NamedValues& arguments,
                        const ReaderLimit& limit) {
    Parameters parameters;
    std::string format = "json";
    std::map<std::string, std::string> single;
    for (const auto& argument : arguments) {
        const auto& [name, value] = argument;
        if (name != "by" && name != "where" && name != "seen_by" && !name.empty() &&
            single.emplace(name, value).first->second != value) {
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
    auto query = parse_query(kind, parameters, wall_seconds(), false);
    for (const auto& [field, patterns] : limit) {
        query.seen_by.push_back({field, patterns.front(), false, {patterns.begin() + 1, patterns.end()}});
    }
    const auto table = answers(query);
    if (format == "json") {
        return uncached("application/json", to_json(table));
    }
    // CSV has no place for gaps, and a script must still be able to tell that there are some.
    auto response = uncached("text/csv; charset=utf-8", to_csv(table));
    response.headers.emplace_back("Inquest-Gaps", std::to_string(table.gaps.size()));
    return response;
}

QueryQueue::Question question_of(const std::shared_ptr<const Answers>& answers, const QueryKind& kind,
                                 const Request& request) {
    auto arguments = request.arguments;
    std::ranges::stable_sort(arguments, {}, &NamedValues::value_type::first);
    const auto is_fixed = [&](const char* name) {
        const auto found = std::ranges::find(arguments, name, &NamedValues::value_type::first);
        return found != arguments.end() && (found->second.ends_with('Z') || parse_number<Seconds>(found->second));
    };
    // Readers with different limits must not share an answer. No argument can hold a line break as it is.
    auto text = kind.name + "?" + encode_arguments(arguments);
    for (const auto& [field, patterns] : request.limit) {
        text += fmt::format("\n{}\t{}", field, join(patterns, "\t"));
    }
    return {.text = text,
            .client = fmt::format("{} {}", request.peer, request.peer_uid.value_or(0)),
            .is_about_now = !is_fixed("since") || !is_fixed("until"),
            .answer = [answers, &kind, asked = request.arguments,
                       limit = request.limit] { return answer_request(*answers, kind, asked, limit); },
            .has_left = request.has_left};
}

}  // namespace

std::vector<Route> query_routes(const std::vector<QueryKind>& kinds, Answers answers, const Guard& readers,
                                const Guard& limited_readers) {
    const auto shared = std::make_shared<const Answers>(std::move(answers));
    const auto queue = std::make_shared<QueryQueue>(
        QueryQueue::Limits{.at_once = std::clamp(std::thread::hardware_concurrency(), 4U, 8U)});
    std::vector<Route> routes{
        {"GET", std::string(kApiPath), limited_readers, [&kinds](const Request&) { return list_kinds(kinds); }}};
    for (const auto& kind : kinds) {
        const auto handle = [shared, queue, &kind](const Request& request) {
            auto response = queue->ask(question_of(shared, kind, request));
            return response ? std::move(*response) : error_response(503, "the client closed its connection");
        };
        routes.push_back({"GET", fmt::format("{}/{}", kApiPath, kind.name),
                          kind.can_be_limited ? limited_readers : readers, handle});
    }
    return routes;
}

}  // namespace inquest
