#include "people/site_map.h"

#include <algorithm>

#include "core/address_data.h"
#include "traffic/model/datasets.h"

namespace inquest {

SiteMap::SiteMap(const History& history, const Network& network, TimeRange range) : network_(network) {
    const auto rows = history.scan({&addresses::dataset(), range, {"host", "address"}}).rows();
    for (std::size_t row = 0; row < rows.size(); ++row) {
        addresses_.emplace(rows.key(row, 0), rows.key(row, 1));
    }
}

bool SiteMap::are_apart(std::string_view one, std::string_view other) const {
    return one != other && network_.sites.has(std::string(one)) && network_.sites.has(std::string(other));
}

std::string SiteMap::links_between(std::string_view from, std::string_view to) const {
    std::vector<std::string> names;
    for (const auto& link : network_.links) {
        if (std::ranges::count(link.carries, SitePair{std::string(from), std::string(to)}) > 0) {
            names.push_back(link.name);
        }
    }
    return join(names, ", ");
}

std::string SiteMap::site_of_host(std::string_view host, std::string_view near) const {
    std::string found;
    for (const auto& text : addresses_of(host)) {
        const auto address = Address::parse(text);
        const std::string site(address ? network_.sites.site_of(*address) : "");
        found = network_.sites.has(site) && (found.empty() || site == near) ? site : found;
    }
    return found;
}

std::string_view SiteMap::site_of(std::string_view address, std::string_view recorded) const {
    const auto parsed = traffic::stays_on_host(recorded) ? std::nullopt : Address::parse(address);
    const auto site = parsed ? network_.sites.site_of(*parsed) : "";
    return network_.sites.has(std::string(site)) ? site : recorded;
}

std::vector<std::string> SiteMap::addresses_of(std::string_view host) const {
    const auto [first, end] = addresses_.equal_range(host);
    std::vector<std::string> all;
    std::transform(first, end, std::back_inserter(all), [](const auto& each) { return each.second; });
    return all;
}

}  // namespace inquest
