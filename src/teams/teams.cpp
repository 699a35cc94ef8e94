#include "teams/teams.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/select.h"

namespace inquest {
namespace {

std::vector<std::string> audience_fields() {
    return {"team", "user", "tenant"};
}

void read_teams(const Section& file, Config& config) {
    for (const auto& section : file.sections("team")) {
        section.allow({"name", "match"});
        const auto name = printable(section.required_text("name"));
        if (name.starts_with('(') || name.find_first_of("*?") != std::string::npos) {
            throw section.error("name", fmt::format("'{}' cannot be the name of a team", name),
                                "use a name with no * or ? that does not start with a bracket");
        }
        config.edit<Teams>().push_back({name, section.match("match", {"account", "user", "uid", "group", "job",
                                                                      "job_name", "cluster", "tenant"})});
    }
}

}  // namespace

SectionReader team_section() {
    return {{"team"}, read_teams};
}

std::vector<std::string> team_names(const Config& config) {
    std::vector<std::string> names;
    for (const auto& team : config.get<Teams>()) {
        if (std::ranges::count(names, team.name) == 0) {
            names.push_back(team.name);
        }
    }
    return names;
}

Match read_audience(const Section& section, const Config& config) {
    auto match = section.match("match", audience_fields());
    const auto names = team_names(config);
    for (auto& [field, patterns] : match.fields) {
        if (std::ranges::count(patterns, "") > 0) {
            throw section.error("match", fmt::format("'{}' has an empty name", field));
        }
        std::vector<std::string> teams;
        for (const auto& pattern : field == kTeamField ? patterns : std::vector<std::string>{}) {
            const auto is_meant = [&](const std::string& name) { return glob_matches(pattern, name); };
            if (std::ranges::none_of(names, is_meant)) {
                throw section.error("match", fmt::format("there is no team '{}'", pattern),
                                    names.empty() ? "describe it in a [[team]] section" : suggest(pattern, names));
            }
            std::ranges::copy_if(names, std::back_inserter(teams), is_meant);
        }
        // A glob must not take in the rows of no team.
        patterns = teams.empty() ? patterns : teams;
    }
    return match;
}

void check_audience(const std::vector<Condition>& where) {
    check_fields({}, where, audience_fields());
}

}  // namespace inquest
