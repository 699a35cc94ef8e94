#pragma once

#include "cli/command.h"

namespace inquest {

Command top_command();
Command agent_command();
Command hub_command();
Command backup_command();
Command restore_command();
Command expire_command();
Command import_command();
Command detect_command();
Command trace_command();
Command doctor_command();
Command test_alert_command();
Command reference_command();
Command report_command();
Command web_command();
Command demo_command();

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace inquest
