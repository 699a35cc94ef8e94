#include "web/report.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/error.h"
#include "format/table/json.h"

namespace inquest {
namespace {

// As in web/src/api.ts and web/src/views/. A browser test checks that no panel of a report lacks its answer.
constexpr auto kChartSteps =
    std::to_array<Seconds>({1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400});
constexpr Seconds kMostChartSteps = 150;
constexpr std::size_t kChartRows = 7;
constexpr std::size_t kOverviewRows = 10;
constexpr std::size_t kFindingRows = 200;
constexpr std::string_view kRecordingTag = R"(<script type="application/json" id="recording">)";

Seconds chart_step(TimeRange range) {
    const Seconds least = round_up(range.length(), kMostChartSteps) / kMostChartSteps;
    const auto* step = std::lower_bound(kChartSteps.begin(), kChartSteps.end(), least);
    return step != kChartSteps.end() ? *step : round_up(least, kDay);
}

// The overview is of everything, so a report on one finding or link has none.
bool has_overview(const ReportRequest& request) {
    return request.finding.empty() && request.link.empty();
}

std::vector<Query> questions_of_the_views(const ReportRequest& request, Seconds step) {
    std::vector<Query> all{{.command = "findings", .limit = kFindingRows}};
    if (has_overview(request)) {
        all.insert(all.end(), {{.command = "links", .limit = 0, .paging = {"use"}},
                               {.command = "who", .by = {"user"}, .limit = kChartRows, .every = step},
                               {.command = "who", .by = {"program"}, .limit = kChartRows, .every = step},
                               {.command = "who", .by = {"user"}, .limit = kOverviewRows},
                               {.command = "who", .by = {"site"}, .limit = kOverviewRows}});
    }
    if (request.has_storage()) {
        all.insert(all.end(), {{.command = "io", .by = {"tenant"}, .limit = kChartRows, .every = step},
                               {.command = "io", .by = {"none"}, .every = step},
                               {.command = "latency", .where = {{"protocol", "*"}}, .every = step},
                               {.command = "io", .by = {"tenant"}},
                               {.command = "io", .by = {"server"}},
                               {.command = "io", .by = {"file"}},
                               {.command = "rpc", .by = {"host", "server", "state"}},
                               {.command = "sla", .where = {{"link", ""}}}});
    }
    for (const auto& link : request.setup.links) {
        all.push_back({.command = "explain", .subject = link, .by = {"user"}, .limit = kChartRows, .every = step});
        all.push_back({.command = "explain", .subject = link, .by = {"user"}});
        all.push_back({.command = "explain", .subject = link, .by = {"service"}, .where = {{"service", "", true}}});
        all.push_back({.command = "explain",
                       .subject = link,
                       .by = {"user", "job", "program", "host", "basis", "unwatched_peer"}});
        all.push_back({.command = "sla", .where = {{"link", link}}});
        all.push_back({.command = "links", .where = {{"link", link}}, .every = step});
    }
    return all;
}

std::string recorded_answer(const Query& query, const Table& table) {
    return fmt::format(
        R"({{"query": {{"command": {}, "subject": {}, "by": {}, "where": {}, "series": {}}}, "answer": {}}})",
        json_string(query.command), json_string(query.subject), json_string(join(query.by, ",")),
        json_strings(condition_texts(query.where)), query.every > 0, to_json(table));
}

// In JSON a "<" can stand only inside a string. Without any, no name can end the element that holds it.
std::string without_tags(std::string_view json) {
    std::string out;
    for (const char letter : json) {
        out.append(letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1));
    }
    return out;
}

}  // namespace

std::string report_html(ReportRequest request, const Answers& answers) {
    std::vector<std::string> recorded;
    request.setup.links = request.links(answers);
    const Seconds step = chart_step(request.range);
    for (const auto& query : questions_of_the_views(request, step)) {
        auto asked = query;
        if (query.command == "findings") {
            asked.where = request.conditions_on_findings();
        } else if (query.command == "rpc" && !request.team.empty()) {
            continue;
        } else if (query.command == "io" || query.command == "rpc") {
            asked.paging.sort = query.command == "rpc" ? "trouble_seconds"
                                : query.every == 0     ? "stuck_ms,failed,p99_ms"
                                                       : "stuck_ms,failed";
        }
        const bool is_of_requests = query.command == "io" || query.command == "latency";
        if (!request.server.empty() && (is_of_requests || query.command == "rpc")) {
            asked.where.push_back({"server", request.server});
        }
        if (!request.tenant.empty() && (is_of_requests || query.command == "sla")) {
            asked.where.push_back({"tenant", request.tenant});
        }
        recorded.push_back(recorded_answer(query, request.ask(answers, asked)));
    }

    const auto recording = fmt::format(
        R"({{"title": {}, "since": {}, "until": {}, "step": {}, "overview": {}, "storage": {}, "setup": {}, "answers": [{}]}})",
        json_string(request.title), request.range.since, request.range.until, step, has_overview(request),
        request.has_storage(), setup_json(request.setup, request.now), join(recorded, ", "));
    std::string html(embedded::page_html());
    const auto at = html.find(kRecordingTag);
    if (at == std::string::npos) {
        throw Error("the built-in page has no place for a report's data");
    }
    return html.insert(at + kRecordingTag.size(), without_tags(recording));
}

}  // namespace inquest
