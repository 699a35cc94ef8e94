#pragma once

#include "core/query.h"
#include "web/page.h"

namespace inquest {

struct ReportRequest {
    std::string title;
    TimeRange range;
    Seconds now = 0;
    PageSetup
        setup;  // Its links are replaced by those that the answers know: a hub's need not be in our configuration.
};

// The page with the answers to all that its views ask about the period, as one file that needs no server.
// If any answer fails there is no report: a post-mortem must not rest on part of one.
std::string report_html(ReportRequest request, const Answers& answers);

}  // namespace inquest
