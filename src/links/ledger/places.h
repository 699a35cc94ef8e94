#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/rows.h"
#include "core/sites.h"

namespace inquest::ledger {

using Names = std::set<std::string, std::less<>>;

// Which addresses the hosts with agents have, and in which sites things are by today's configuration.
class Places {
public:
    // `addresses` has the keys host, address and site. Of several hosts with one address, the highest `claim` has it.
    Places(const Sites& sites, const Rows& addresses, const std::function<Seconds(std::string_view host)>& claim = {});

    // Where addresses changed hands, each period has its own places. They are added in order.
    void add_period(Seconds since, Places places);
    const Places& at(Seconds time) const;
    const std::vector<Seconds>& period_starts() const { return period_starts_; }

    // The configuration's site for the address. If it names none, or the address was dropped: the recorded one.
    std::string_view site(std::string_view address, std::string_view recorded) const;

    // The site that a service means by a label: its name in any case, or an address in it. Else the label itself.
    std::string_view site_called(std::string_view label) const;

    // The site from which a host's socket with this address talks.
    std::string_view own_site(std::string_view host, std::string_view local, std::string_view recorded) const;

    // Empty if no host has the address, or several have.
    std::string_view host_of(std::string_view address) const;

    bool has(std::string_view host, std::string_view address) const;
    bool is_in(std::string_view host, std::string_view site) const;

    // The address that NAT gives to `local` on its way out of the host.
    std::string_view translated(std::string_view host, std::string_view local) const;

    bool knows(std::string_view host) const { return by_host_.contains(host); }
    Names hosts_in(const Names& sites) const;

    // The names under which hosts that are now in these sites recorded their own site.
    Names recorded_names(const Names& sites) const;

private:
    struct Own {
        std::string address;
        std::string site;
        std::string recorded_site;
    };

    const std::vector<Own>& addresses_of(std::string_view host) const;

    const Sites* sites_;
    std::map<std::string, std::vector<Own>, std::less<>> by_host_;
    std::map<std::string, std::string, std::less<>> by_address_;
    std::vector<Seconds> period_starts_;
    std::vector<Places> periods_;
};

inline bool is_ipv6(std::string_view address) {
    return address.find(':') != std::string_view::npos;
}

}  // namespace inquest::ledger
