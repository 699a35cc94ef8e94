#pragma once

#include "core/config_reader/load.h"

namespace inquest {

struct CaptureConfig {
    std::vector<std::string> uplinks;  // Globs. Empty: found from the routes.
    std::uint32_t max_rows = 32768;    // In the kernel, each second.
    bool traffic = true;               // Off on a host that watches only its storage.

    // Those that other modules offer, each with the user's choice.
    std::map<std::string, std::optional<bool>> other_sources;
};

// [capture].
SectionReader capture_section();

}  // namespace inquest
