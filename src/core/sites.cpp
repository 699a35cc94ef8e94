#include "core/sites.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"

namespace inquest {

std::vector<Sites::Entry>::const_iterator Sites::place_of(const Prefix& prefix) const {
    return std::lower_bound(entries_.begin(), entries_.end(), prefix,
                            [](const Entry& entry, const Prefix& wanted) { return entry.prefix < wanted; });
}

void Sites::add(const std::string& site, Prefix prefix) {
    const auto place = place_of(prefix);
    if (place != entries_.end() && place->prefix == prefix) {
        if (place->site != site) {
            throw bad_input(
                fmt::format("the prefix {} is in two sites, '{}' and '{}'", prefix.text(), place->site, site),
                "give it to one of them; a longer prefix inside another site's is fine");
        }
        return;
    }
    if (entries_.size() == kMaxPrefixes || (names_.size() == kMaxSites && !has(site))) {
        throw bad_input(fmt::format("there may be at most {} sites and {} prefixes", kMaxSites, kMaxPrefixes));
    }
    entries_.insert(place, {prefix, site});
    if (!has(site)) {
        names_.push_back(site);
    }
    if (std::find(lengths_.begin(), lengths_.end(), prefix.bits) == lengths_.end()) {
        lengths_.push_back(prefix.bits);
        std::sort(lengths_.rbegin(), lengths_.rend());
    }
}

std::string_view Sites::site_of(const Address& address) const {
    for (const unsigned bits : lengths_) {
        const auto prefix = Prefix::around(address, bits);
        if (const auto place = place_of(prefix); place != entries_.end() && place->prefix == prefix) {
            return place->site;
        }
    }
    return {};
}

bool Sites::has(std::string_view site) const {
    return std::find(names_.begin(), names_.end(), site) != names_.end();
}

}  // namespace inquest
