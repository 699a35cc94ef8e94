#pragma once

#include "core/config_reader/checks.h"
#include "links/model/settings.h"

namespace inquest {

void read_switches(const Section& file, Network& network);
void read_links(const Section& file, Network& network);
void read_services(const Section& file, Network& network);
void read_flows(const Section& file, Network& network);
void read_peers(const Section& file, Network& network);

// The keys that every `metrics` table has. It may also have `own_keys`.
ScrapeConfig read_scrape_config(const Section& metrics, std::vector<std::string> own_keys);

}  // namespace inquest
