#include <fmt/core.h>

#include "base/version.h"
#include "format/table/markdown.h"
#include "format/table/text.h"
#include "web/report.h"

namespace inquest {
namespace {

// Their sentences are too long for a table.
std::string findings_as_list(Table table) {
    std::vector<std::string> items;
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
        const auto text = [&](const char* name) {
            return markdown_text(cell_text(table.columns[table.column(name)], table.at(row, name)));
        };
        const bool is_open = table.at(row, "ended_at") == Cell{};
        items.push_back(fmt::format("- **{}, {}** ({}, from {}{}): {}", text("kind"), text("subject"), text("severity"),
                                    text("started_at"), is_open ? ", still open" : " to " + text("ended_at"),
                                    text("evidence")));
    }
    table.rows.clear();
    table.summary.clear();
    const auto caveats = to_markdown(table);
    return fmt::format("{}\n{}", items.empty() ? "There are none." : join(items, "\n"),
                       trim(caveats).empty() ? "" : "\nAbout these:\n\n" + caveats);
}

}  // namespace

std::string report_markdown(const ReportRequest& request, const Answers& answers) {
    constexpr std::size_t kRows = 10;
    constexpr std::size_t kFindings = 50;
    const auto offset = UtcOffsets::of_local_zone({request.range.since, request.range.since}).text();
    auto text = fmt::format("# {}\n\nFrom {} to {} (UTC{}){}. Written by inquest {}.\n", markdown_text(request.title),
                            format_local_time(request.range.since), format_local_time(request.range.until), offset,
                            request.team.empty() ? "" : ", for the team " + markdown_text(request.team), version());
    const auto add = [&](const std::string& heading, const std::string& body) {
        text += fmt::format("\n## {}\n\n{}", markdown_text(heading), body);
    };
    const auto ask = [&](Query query) {
        query.limit = query.command == "findings" ? kFindings : kRows;
        auto table = request.ask(answers, query);
        // The report's first line says whose it is.
        table.notes.resize(table.notes.size() - (request.team.empty() ? 0 : 1));
        return table;
    };
    add("Findings", findings_as_list(ask({.command = "findings", .where = request.conditions_on_findings()})));
    for (const auto& link : request.links(answers)) {
        add("Link " + link,
            to_markdown(ask({.command = "explain", .subject = link, .by = {"user", "job", "program", "host"}})));
    }
    if (!request.tenant.empty()) {
        add("Storage", to_markdown(ask({.command = "why", .subject = request.tenant})));
    } else if (request.has_storage()) {
        Query requests{.command = "io", .by = {"tenant", "protocol", "server"}};
        if (!request.server.empty()) {
            requests.where = {{"server", request.server}};
        }
        add("Storage", to_markdown(ask(requests)));
    }
    if (request.finding.empty()) {
        if (const auto slas = ask({.command = "sla", .where = request.conditions_on_findings()}); !slas.rows.empty()) {
            add("SLAs", to_markdown(slas));
        }
    }
    return text;
}

}  // namespace inquest
