#pragma once

#include "app/command.h"

namespace inquest {

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace inquest
