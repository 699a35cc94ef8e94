#include "app/commands.h"

#include "app/query_command.h"

namespace inquest {

std::vector<Command> all_commands() {
    std::vector<Command> commands;
    for (const auto& kind : query_kinds()) {
        commands.push_back(query_command(kind));
    }
    commands.push_back(agent_command());
    commands.push_back(hub_command());
    commands.push_back(web_command());
    commands.push_back(report_command());
    commands.push_back(trace_command());
    commands.push_back(doctor_command());
    commands.push_back(reference_command());
    return commands;
}

}  // namespace inquest
