#pragma once

#include "base/clock.h"
#include "core/config_reader/load.h"
#include "http/access.h"

namespace inquest {

struct HubConfig : AccessConfig {
    std::string ca_file;
    std::vector<std::string> urls;  // Of the hubs that an agent sends to, unless --hub names others.
    bool spread = false;            // Each agent prefers another of them, by its name; else all prefer the first.
    Seconds resolution = 1;
    std::string listen;
};

// [hub].
SectionReader hub_section();

// [[reader]]. It needs the teams.
SectionReader reader_section();

}  // namespace inquest
