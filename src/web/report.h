#pragma once

#include "core/query.h"
#include "web/page.h"

namespace inquest {

struct ReportRequest {
    std::string title;
    TimeRange range;
    Seconds now = 0;
    PageSetup setup;  // Its links are replaced by those that the answers know: a hub's may be others.

    // Each that is not empty limits it.
    std::string finding;
    std::string link;
    std::string team;

    // Of that finding, if it is about storage.
    std::string tenant;
    std::string server;

    // Asks about its range, as its team would.
    Table ask(const Answers& answers, Query query) const;

    std::vector<Condition> conditions_on_findings() const;
    std::vector<std::string> links(const Answers& answers) const;
    bool has_storage() const { return finding.empty() ? link.empty() : !tenant.empty() || !server.empty(); }
};

// Refuses a team, link or finding that is unknown. A finding brings its link or its storage and, unless `has_range`,
// its time.
void settle(ReportRequest& request, const Answers& answers, bool has_range);

// The findings, links and storage as text to paste.
std::string report_markdown(const ReportRequest& request, const Answers& answers);

// The page with the answers to all that its views ask about the period, as one file that needs no server.
// If any answer fails there is no report: a post-mortem must not rest on part of one.
std::string report_html(ReportRequest request, const Answers& answers);

}  // namespace inquest
