// Slow-downs that an operator has taken as the new usual level.
#pragma once

#include "base/clock.h"
#include "core/config_reader/load.h"

namespace inquest {

struct Acceptance {
    std::string server;  // A glob.
    Seconds before = 0;
};

using Acceptances = std::vector<Acceptance>;

// [[accept]].
SectionReader acceptance_section();

bool is_accepted(const Config& config, std::string_view server, Seconds started_at);

}  // namespace inquest
