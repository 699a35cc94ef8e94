#pragma once

#include <map>

#include "core/history.h"
#include "links/model/settings.h"

namespace inquest {

// Where hosts are, and which links join sites.
class SiteMap {
public:
    SiteMap(const History& history, const Network& network, TimeRange range);

    // Both are configured, and they differ.
    bool are_apart(std::string_view one, std::string_view other) const;

    // Those that carry bytes from one site to the other, with commas between them.
    std::string links_between(std::string_view from, std::string_view to) const;

    // Empty if it is unknown. A host that is in `near` among others is taken to be there.
    std::string site_of_host(std::string_view host, std::string_view near) const;

    // The configuration's site for a peer. If it names none, or the address was dropped: the recorded one.
    std::string_view site_of(std::string_view address, std::string_view recorded) const;

    std::vector<std::string> addresses_of(std::string_view host) const;

private:
    const Network& network_;
    std::multimap<std::string, std::string, std::less<>> addresses_;  // By host.
};

}  // namespace inquest
