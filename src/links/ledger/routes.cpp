#include "links/ledger/routes.h"

#include <algorithm>

namespace inquest::ledger {
namespace {

using Links = std::vector<const LinkConfig*>;

bool counts_the_same(const LinkConfig& a, const LinkConfig& b) {
    return !a.members.empty() && std::ranges::is_permutation(a.members, b.members, &LinkMember::is_same_counter);
}

// Sorts them, if each has a number of its own. Those that `reverse` made are negative, and do not compare with others.
bool order_by_hops(Links& links) {
    std::ranges::sort(links, {}, &LinkConfig::hop);
    return links.front()->hop && (links.front()->hop > 0 || links.back()->hop < 0) &&
           std::ranges::adjacent_find(links, {}, &LinkConfig::hop) == links.end();
}

// Sorts them, if each begins where exactly one other ends. An end that is unknown fits any site on the way.
bool order_by_ends(Links& links, const SitePair& pair) {
    std::string_view here = pair.from;
    for (auto next = links.begin(); next != links.end(); ++next) {
        const bool is_first = next == links.begin();
        const bool is_last = next + 1 == links.end();
        const auto fits = [&](const LinkConfig* link) {
            const auto& [from, to] = link->ends;
            return (from == here || (!is_first && (from.empty() || (here.empty() && from != pair.from)))) &&
                   (to == pair.to) == is_last;
        };
        if (std::count_if(next, links.end(), fits) != 1) {
            return false;
        }
        std::iter_swap(next, std::find_if(next, links.end(), fits));
        here = (*next)->ends.to;
    }
    return true;
}

}  // namespace

Route route_of(const SitePair& pair, const LinkConfig& link, const Network& network) {
    Links links{&link};
    for (const auto& other : network.links) {
        const auto is_alias = [&](const LinkConfig* known) {
            return known->name == other.name || counts_the_same(*known, other);
        };
        if (std::ranges::count(other.carries, pair) > 0 && std::ranges::none_of(links, is_alias)) {
            links.push_back(&other);
        }
    }
    Route route;
    if (links.size() > 1 && !order_by_hops(links) && !order_by_ends(links, pair)) {
        std::erase(links, &link);
        std::ranges::transform(links, std::back_inserter(route.rivals), &LinkConfig::name);
        return route;
    }
    // A hop before or after it need not be configured.
    route.is_first = links.front() == &link && (link.ends.from.empty() || link.ends.from == pair.from);
    route.is_last = links.back() == &link && (link.ends.to.empty() || link.ends.to == pair.to);
    return route;
}

}  // namespace inquest::ledger
