// The page of web/, as a listener serves it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "http/message.h"
#include "links/model/settings.h"
#include "slo/settings.h"

namespace inquest {

namespace embedded {
std::string_view page_html();
}  // namespace embedded

// What the page must know besides the answers to queries.
struct PageSetup {
    std::vector<std::string> links;
    std::vector<SlaConfig> slas;
    std::map<std::string, SitePair> ends;  // Of each link.
    bool has_teams = false;
    std::string reader;  // Its limit in words, or empty if it has none.

    // The options that make a command read what the page reads. Nothing on a hub, which the page names itself.
    std::optional<std::vector<std::string>> source;
};

PageSetup page_setup(const Config& config, std::optional<std::vector<std::string>> source = {});

std::string setup_json(const PageSetup& setup, Seconds now);

std::string json_strings(const std::vector<std::string>& texts);

// GET /, which holds no data and is open to all, and GET /api/v1/setup. The page also needs the routes of the queries.
// `setup` is called from several threads.
std::vector<Route> page_routes(std::function<PageSetup()> setup, const Guard& limited_readers);

}  // namespace inquest
