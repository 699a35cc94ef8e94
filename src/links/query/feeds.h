#pragma once

#include <span>

#include "links/query/joined.h"
#include "links/query/link_watch.h"

namespace inquest {

// Adds the link's multicast to the entries of its slices, and returns the subscribers. Who missed what depends on the
// time around it, so feeds are always read afresh, as finely as is affordable.
Rows add_feeds(std::span<Joined> slices, const LinkInput& input, const LinkConfig& link, const LinkWatch& watch);

}  // namespace inquest
