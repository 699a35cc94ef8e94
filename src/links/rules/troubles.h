// Findings about loss, bursts and full classes: what the mean use of a link does not show.
#pragma once

#include "alerting/rules.h"
#include "links/query/health.h"
#include "links/query/link_load.h"

namespace inquest {

std::string link_keys(const LinkConfig& link);

// Of the link's one page about congestion.
std::string congestion_key(const LinkConfig& link);

// Adds the trouble's story, cause and victims, in place of any that the finding had.
void tell(Finding& finding, const std::string& link, const Trouble& trouble);

// `loads` are the latest steps. A diagnosis is costly, so it is made only after one of them looked bad.
void watch_trouble(Round& round, const LinkConfig& link, std::span<const LinkLoad> loads);

}  // namespace inquest
