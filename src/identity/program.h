#pragma once

#include <string>
#include <string_view>

namespace inquest {

// The executable's name or, for an interpreter, its script's or module's. `arguments` are as in /proc/PID/cmdline,
// and may be cut short. Nothing else of them is ever returned: inline code, or an option that
// is not known, gives the interpreter's name.
std::string program_name(std::string_view executable, std::string_view arguments);

}  // namespace inquest
