#include "io/query/full_links.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/units.h"
#include "links/query/claim.h"
#include "links/query/health.h"
#include "links/query/link_load.h"
#include "links/query/link_tables.h"
#include "links/query/links.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

constexpr std::size_t kFillersShown = 5;

std::vector<const LinkConfig*> links_between(const QueryInput& input, const io::Place& place, TimeRange range) {
    const auto address = address_of_server(place.server);
    const std::string far(address ? input.config.get<Network>().sites.site_of(*address) : "");
    const auto own = input.history.scan({&addresses::dataset(), range, {"address"}, {{"host", {place.host}}}}).rows();
    std::set<SitePair> pairs;
    for (std::size_t row = 0; row < own.size(); ++row) {
        if (const auto local = Address::parse(own.key(row, 0))) {
            const std::string near(input.config.get<Network>().sites.site_of(*local));
            pairs.insert({{near, far}, {far, near}});
        }
    }
    std::vector<const LinkConfig*> links;
    for (const auto& link : input.config.get<Network>().links) {
        if (std::any_of(link.carries.begin(), link.carries.end(),
                        [&](const auto& pair) { return pairs.contains(pair); })) {
            links.push_back(&link);
        }
    }
    return links;
}

// Empty if the link had room for most of the time.
std::string fullness_in_words(const LinkInput& input, const LinkConfig& link, const LinkReport& report,
                              const LinkPeriod& total) {
    const double use = total.balance.use_of(report.capacities.link).value_or(0);
    if (const double highest_use = report.highest_use(total).value_or(0); highest_use >= kFullLink) {
        return fmt::format("{} link {} on the way was {:.0f}% full.", use < kFullLink ? "One member of the" : "The",
                           link.name, 100 * (use < kFullLink ? highest_use : use));
    }
    // The seconds in which waiting begins and ends lower the mean, and so does a switch's cached counter.
    const auto health = health_of(input, link, report);
    const Seconds full = figures_of(health, report, total).full_seconds.value_or(0);
    if (2 * full <= total.range.length()) {
        return "";
    }
    return fmt::format("The link {} on the way was full for {} of {}.", link.name, format_seconds(full),
                       format_seconds(total.range.length()));
}

}  // namespace

std::optional<Address> address_of_server(std::string_view server) {
    server = server.substr(0, server.find('%'));
    if (const auto address = Address::parse(server)) {
        return address;
    }
    return Address::parse(server.starts_with('[') ? server.substr(1, server.find(']') - 1)
                                                  : server.substr(0, server.find(':')));
}

std::string add_full_links(const QueryInput& input, const io::Place& place, TimeRange range, Table& table) {
    std::string text;
    for (const auto* link : links_between(input, place, range)) {
        const Query query{.command = "explain",
                          .subject = link->name,
                          .range = range,
                          .now = input.query.now,
                          .limit = kFillersShown};
        const auto by_owners = link_input(input, Detail::of_owners());
        const auto report = report_on(by_owners, *link, range, 0, LinkSeconds::counted);
        const auto total = report.total();
        const auto fullness = fullness_in_words(by_owners, *link, report, total);
        if (fullness.empty()) {
            continue;
        }
        text += fmt::format(" {} {}", fullness, claim_about(report, total).sentence);
        auto& section = table.sections.emplace_back(explanation({query, input.history, input.config}, *link, report));
        section.name = "link:" + link->name;
        section.title = "Who filled " + link->name;
    }
    return text;
}

}  // namespace inquest
