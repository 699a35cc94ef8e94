#pragma once

#include <string>

#include "identity/running_program.h"
#include "owner/owner_abi.h"

namespace inquest {

// The name of the program that the kernel has described. It is a user's text, and may not be printable.
std::string program_name(const program_record& record);

// What the kernel would have kept of a process, if it had seen its start.
process_record record_of(const RunningProgram& running);

}  // namespace inquest
