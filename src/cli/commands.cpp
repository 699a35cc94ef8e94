#include "cli/commands.h"

#include "cli/live_query.h"
#include "cli/query_command.h"
#include "cli/retire_option.h"
#include "product/modules.h"

namespace inquest {

std::vector<Command> all_commands() {
    std::vector<Command> commands{top_command()};
    for (const auto& kind : product().queries) {
        auto command = kind.can_be_live ? with_live_option(query_command(kind), kind) : query_command(kind);
        commands.push_back(kind.name == "hosts" ? with_retire_option(std::move(command)) : std::move(command));
    }
    commands.push_back(agent_command());
    commands.push_back(hub_command());
    commands.push_back(backup_command());
    commands.push_back(restore_command());
    commands.push_back(expire_command());
    commands.push_back(import_command());
    commands.push_back(web_command());
    commands.push_back(report_command());
    commands.push_back(detect_command());
    commands.push_back(trace_command());
    commands.push_back(doctor_command());
    commands.push_back(test_alert_command());
    commands.push_back(reference_command());
    commands.push_back(demo_command());
    return commands;
}

}  // namespace inquest
