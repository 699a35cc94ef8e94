#pragma once

#include <span>
#include <string>
#include <string_view>

namespace inquest {

// What one exec started.
struct ExecCommand {
    std::string executable;         // Without its directory.
    std::string arguments;          // As in /proc/PID/cmdline. They may be cut short.
    std::string program;            // If it is known already.
    bool has_node_channel = false;  // NODE_CHANNEL_FD is set, as by Node's fork().
    bool is_forked = false;         // The process is a copy of the one that made the exec.
};

// The program that the user ran. `lineage` has a process's own command, then the one that started that, and so on.
// The answer is an executable's name or an interpreter's script or module, and never anything else of the arguments.
std::string program_name(std::span<const ExecCommand> lineage);

// The same for one command alone.
std::string program_name(std::string_view executable, std::string_view arguments);

// Whether program_name() may look at the command before this one. may_serve_parent() in owner/command.bpf.h must let
// each of these through.
bool may_serve_parent(std::string_view executable);

}  // namespace inquest
