#pragma once

#include "core/config.h"
#include "core/unmatched.h"

namespace inquest::traffic {

// Refuses a site, an address or a protocol that cannot be. A site may be known from `texts_of` alone, since history
// keeps the names that the agents' configuration had then.
void check_filters(const std::vector<Condition>& where, const Config& config, const TextsOf& texts_of);

}  // namespace inquest::traffic
