#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"
#include "web/report.h"

namespace inquest {

Table ReportRequest::ask(const Answers& answers, Query query) const {
    query.range = query.range.length() > 0 ? query.range : range;
    query.now = now;
    if (!team.empty()) {
        query.seen_by = {{"team", team}};
    }
    return answers(query);
}

std::vector<Condition> ReportRequest::conditions_on_findings() const {
    return !finding.empty() ? std::vector<Condition>{{"id", finding}}
           : !link.empty()  ? std::vector<Condition>{{"link", link}}
                            : std::vector<Condition>{};
}

std::vector<std::string> ReportRequest::links(const Answers& answers) const {
    if (!finding.empty() && link.empty()) {
        return {};
    }
    const auto table =
        ask(answers, {.command = "links",
                      .where = link.empty() ? std::vector<Condition>{} : std::vector<Condition>{{"link", link}},
                      .limit = 0});
    std::vector<std::string> names;
    names.reserve(table.rows.size());
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
        names.push_back(std::get<std::string>(table.at(row, "link")));
    }
    return names;
}

void settle(ReportRequest& request, const Answers& answers, bool has_range) {
    constexpr Seconds kShownAround = 5 * kMinute;
    if (request.team.find_first_of("*?") != std::string::npos) {
        throw bad_input("--team takes the name of one team, and no glob");
    }
    if (!request.team.empty()) {
        answers({.command = "who",
                 .range = {request.now - 1, request.now},
                 .now = request.now,
                 .where = {{"team", request.team}}});
        request.setup.slas.clear();
        request.setup.reader = "team " + request.team;
    }
    if (request.finding.empty()) {
        return;
    }
    if (!request.link.empty()) {
        throw bad_input("choose one of --finding and --link");
    }
    const auto found = request.ask(
        answers, {.command = "findings", .range = {0, request.now + 1}, .where = request.conditions_on_findings()});
    if (found.rows.size() != 1) {
        throw bad_input(fmt::format("there is no finding '{}'{}", printable(request.finding),
                                    request.team.empty() ? "" : " that concerns that team"),
                        "`inquest findings --by id,kind,subject` lists them");
    }
    const auto text = [&](const char* column) {
        const auto* name = std::get_if<std::string>(&found.at(0, column));
        return name != nullptr ? *name : "";
    };
    request.link = text("link");
    request.tenant = text("tenant");
    request.server = text("server");
    if (!has_range) {
        const auto* ended_at = std::get_if<Seconds>(&found.at(0, "ended_at"));
        request.range = {std::max<Seconds>(0, std::get<Seconds>(found.at(0, "started_at")) - kShownAround),
                         std::min(request.now + 1, ended_at != nullptr ? *ended_at + kShownAround : kAllTime.until)};
    }
}

}  // namespace inquest
