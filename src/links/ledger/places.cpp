#include "links/ledger/places.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "traffic/model/datasets.h"

namespace inquest::ledger {

Places::Places(const Sites& sites, const Rows& addresses, const std::function<Seconds(std::string_view host)>& claim)
    : sites_(&sites) {
    std::map<std::string, Seconds> highest_claims;
    for (std::size_t row = 0; row < addresses.size(); ++row) {
        const std::string host(addresses.key(row, kHostKey));
        const std::string address(addresses.key(row, "address"));
        const auto recorded = addresses.key(row, "site");
        by_host_[host].push_back({address, std::string(site(address, recorded)), std::string(recorded)});
        const Seconds own = claim ? claim(host) : 0;
        auto& highest = highest_claims.try_emplace(address, own).first->second;
        if (auto& owner = by_address_.try_emplace(address, host).first->second; own > highest) {
            owner = host;
            highest = own;
        } else if (own == highest && owner != host) {
            owner.clear();
        }
    }
    // Addresses in a site first: a container bridge's is not the one that peers see.
    for (auto& [host, own] : by_host_) {
        std::sort(own.begin(), own.end(), [&](const Own& a, const Own& b) {
            return std::tuple(!sites.has(a.site), a.address) < std::tuple(!sites.has(b.site), b.address);
        });
    }
}

void Places::add_period(Seconds since, Places places) {
    period_starts_.push_back(since);
    periods_.push_back(std::move(places));
}

const Places& Places::at(Seconds time) const {
    const auto begun = std::ranges::upper_bound(period_starts_, time) - period_starts_.begin();
    return periods_.empty() ? *this : periods_[std::max<std::ptrdiff_t>(begun - 1, 0)];
}

const std::vector<Places::Own>& Places::addresses_of(std::string_view host) const {
    static const std::vector<Own> none;
    const auto found = by_host_.find(host);
    return found == by_host_.end() ? none : found->second;
}

std::string_view Places::site(std::string_view address, std::string_view recorded) const {
    const auto parsed = traffic::stays_on_host(recorded) ? std::nullopt : Address::parse(address);
    const auto configured = parsed ? sites_->site_of(*parsed) : std::string_view{};
    return configured.empty() ? recorded : configured;
}

std::string_view Places::site_called(std::string_view label) const {
    if (label.empty() || sites_->has(label)) {
        return label;
    }
    const auto& names = sites_->names();
    const auto lower = lowercase(label);
    const auto found =
        std::find_if(names.begin(), names.end(), [&](const std::string& name) { return lowercase(name) == lower; });
    return found != names.end() ? std::string_view(*found) : site(label, label);
}

std::string_view Places::own_site(std::string_view host, std::string_view local, std::string_view recorded) const {
    const Own* best = nullptr;
    for (const auto& own : addresses_of(host)) {
        if (sites_->has(own.site) && (own.address == local || (best == nullptr && own.recorded_site == recorded))) {
            best = &own;
        }
    }
    return best == nullptr ? recorded : best->site;
}

std::string_view Places::host_of(std::string_view address) const {
    const auto found = by_address_.find(address);
    return found == by_address_.end() ? std::string_view{} : found->second;
}

bool Places::has(std::string_view host, std::string_view address) const {
    const auto& own = addresses_of(host);
    return std::any_of(own.begin(), own.end(), [&](const Own& each) { return each.address == address; });
}

bool Places::is_in(std::string_view host, std::string_view site) const {
    return std::ranges::count(addresses_of(host), site, &Own::site) > 0;
}

std::string_view Places::translated(std::string_view host, std::string_view local) const {
    for (const auto& own : addresses_of(host)) {
        if (is_ipv6(own.address) == is_ipv6(local)) {
            return own.address;
        }
    }
    return local;
}

Names Places::hosts_in(const Names& sites) const {
    Names hosts;
    for (const auto& [host, own] : by_host_) {
        if (std::any_of(own.begin(), own.end(), [&](const Own& each) { return sites.contains(each.site); })) {
            hosts.insert(host);
        }
    }
    return hosts;
}

Names Places::recorded_names(const Names& sites) const {
    Names names = sites;
    for (const auto& [host, all] : by_host_) {
        for (const auto& own : all) {
            if (sites.contains(own.site)) {
                names.insert(own.recorded_site);
            }
        }
    }
    return names;
}

}  // namespace inquest::ledger
