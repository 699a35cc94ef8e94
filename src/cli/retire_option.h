#pragma once

#include "cli/command.h"

namespace inquest {

// Gives `hosts` its --retire.
Command with_retire_option(Command command);

}  // namespace inquest
