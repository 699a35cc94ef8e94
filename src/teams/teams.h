#pragma once

#include <string>
#include <vector>

#include "core/condition.h"
#include "core/config_reader/load.h"

namespace inquest {

struct TeamConfig {
    std::string name;  // Several rules may have one.
    Match match;
};

using Teams = std::vector<TeamConfig>;

constexpr std::string_view kTeamField = "team";
constexpr std::string_view kNoTeam = "(no team)";

// [[team]].
SectionReader team_section();

// Each once, in the order of the rules.
std::vector<std::string> team_names(const Config& config);

// The `match` of a reader or a receiver: whose rows it may see. It needs the teams.
Match read_audience(const Section& section, const Config& config);

// Refuses a condition that such a rule could not have.
void check_audience(const std::vector<Condition>& where);

}  // namespace inquest
