#include "web/page.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/version.h"
#include "format/table/json.h"
#include "links/model/settings.h"
#include "teams/teams.h"
#include "teams/tenants.h"

namespace inquest {
namespace {

std::string sla_json(const SlaConfig& sla) {
    const auto& fields = sla.match.fields;
    const auto tenant =
        std::find_if(fields.begin(), fields.end(), [](const auto& f) { return f.name == kTenantField; });
    std::vector<std::string> latencies;
    latencies.reserve(sla.latencies.size());
    for (const auto& latency : sla.latencies) {
        latencies.push_back(
            fmt::format("{}: {}", json_string(latency.name), static_cast<double>(latency.limit_ns) / 1e6));
    }
    const auto number = [](std::optional<double> value) { return value ? fmt::format("{}", *value) : "null"; };
    return fmt::format(
        R"({{"name": {}, "link": {}, "tenants": {}, "latency_ms": {{{}}}, "min_iops": {}, "max_iops": {}}})",
        json_string(sla.name), sla.link.empty() ? "null" : json_string(sla.link),
        tenant == fields.end() ? "null" : json_strings(tenant->patterns), join(latencies, ", "), number(sla.min_iops),
        number(sla.max_iops));
}

// The page carries the rest of its policy itself, so that a report has it too. This part works only as a header.
Response serve_page(const Request& /*request*/) {
    return {.content_type = "text/html; charset=utf-8",
            .body = std::string(embedded::page_html()),
            .headers = {{"Content-Security-Policy", "frame-ancestors 'none'"}, {"Cache-Control", "no-cache"}}};
}

}  // namespace

std::string json_strings(const std::vector<std::string>& texts) {
    std::vector<std::string> quoted(texts.size());
    std::transform(texts.begin(), texts.end(), quoted.begin(), json_string);
    return "[" + join(quoted, ", ") + "]";
}

PageSetup page_setup(const Config& config, std::optional<std::vector<std::string>> source) {
    PageSetup setup{.slas = config.get<Slas>(), .source = std::move(source)};
    for (const auto& link : config.get<Network>().links) {
        setup.links.push_back(link.name);
        const bool has_ends = !link.ends.from.empty() && !link.ends.to.empty();
        setup.ends[link.name] = has_ends || link.carries.empty() ? link.ends : link.carries.front();
    }
    setup.has_teams = !config.get<Teams>().empty();
    return setup;
}

std::string setup_json(const PageSetup& setup, Seconds now) {
    std::vector<std::string> slas(setup.slas.size());
    std::transform(setup.slas.begin(), setup.slas.end(), slas.begin(), sla_json);
    std::vector<std::string> ends;
    ends.reserve(setup.ends.size());
    for (const auto& [link, pair] : setup.ends) {
        ends.push_back(json_strings({link, pair.from, pair.to}));
    }
    return fmt::format(
        R"({{"version": {}, "now": {}, "source": {}, "links": {}, "slas": [{}], "ends": [{}], "has_teams": {}, "reader": {}}})",
        json_string(version()), now, setup.source ? json_strings(*setup.source) : "null", json_strings(setup.links),
        join(slas, ", "), join(ends, ", "), setup.has_teams, setup.reader.empty() ? "null" : json_string(setup.reader));
}

std::vector<Route> page_routes(std::function<PageSetup()> setup, const Guard& limited_readers) {
    const auto serve_setup = [setup = std::move(setup)](const Request& request) {
        auto own = setup();
        // They name tenants.
        own.slas.resize(request.limit.empty() ? own.slas.size() : 0);
        for (const auto& [field, names] : request.limit) {
            own.reader += fmt::format("{}{} {}", own.reader.empty() ? "" : ", ", field, join(names, " or "));
        }
        return Response{.content_type = "application/json",
                        .body = setup_json(own, wall_seconds()) + "\n",
                        .headers = {{"Cache-Control", "no-store"}}};
    };
    return {{"GET", "/", {}, serve_page}, {"GET", "/api/v1/setup", limited_readers, serve_setup}};
}

}  // namespace inquest
