#include "identity/program.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "identity/script.h"

namespace inquest {
namespace {

bool matches_any(std::string_view text, std::initializer_list<std::string_view> patterns) {
    return std::ranges::any_of(patterns, [&](std::string_view pattern) { return glob_matches(pattern, text); });
}

bool is_python_worker(const Script& script) {
    switch (script.kind) {
        case Script::Kind::inline_code:
            return matches_any(
                script.text, {"from multiprocess*", "import sys; from multiprocess*", "from billiard.*", "from loky.*",
                              "from joblib.externals.loky.*", "import sys;exec(eval(sys.stdin.readline()))"});
        case Script::Kind::module: return script.text.ends_with("loky.backend.popen_loky_posix");
        default: return script.text.ends_with("/torch/_inductor/compile_worker/__main__.py");
    }
}

// These start the user's script in the way in which a script starts its workers.
bool is_node_supervisor(const ExecCommand& command) {
    const auto script = script_of(command.executable, command.arguments);
    return matches_any(command.program.empty() ? script.name() : command.program,
                       {"nodemon", "nodemon.js", "node-dev", "ts-node*", "tsx", "forever", "Daemon.js"}) ||
           matches_any(script.text, {"*/node_modules/tsx/*", "*/node_modules/forever/*"});
}

bool is_worker_of(const ExecCommand& command, const ExecCommand& parent) {
    const auto language = language_of(command.executable);
    if (language != language_of(parent.executable)) {
        return false;
    }
    if (language == "python") {
        return is_python_worker(script_of(command.executable, command.arguments));
    }
    if (language == "julia") {
        return std::string_view(command.arguments).ends_with(std::string_view("\0--worker\0", 10));
    }
    return language == "node" && command.has_node_channel && !is_node_supervisor(parent);
}

bool leads_to_ssh(std::string_view executable) {
    return matches_any(executable, {"ssh", "sshpass", "env"});
}

// The tool whose bytes an ssh carries, or the empty text. A shell at which somebody types has no script.
std::string_view tool_above_ssh(std::span<const ExecCommand> ancestors) {
    for (const auto& command : ancestors) {
        const std::string_view name = command.program.empty() ? command.executable : command.program;
        if (matches_any(name, {"rsync", "scp", "sftp", "sshfs", "git", "git-lfs"})) {
            return name;
        }
        const bool is_scripted_shell = language_of(command.executable) == "sh" &&
                                       script_of(command.executable, command.arguments).kind != Script::Kind::none;
        if (!is_scripted_shell && !leads_to_ssh(command.executable)) {
            break;
        }
    }
    return "";
}

}  // namespace

std::string program_name(std::span<const ExecCommand> lineage) {
    while (lineage.size() > 1 && is_worker_of(lineage[0], lineage[1])) {
        lineage = lineage.subspan(1);
    }
    if (lineage.empty()) {
        return "";
    }
    const ExecCommand& command = lineage.front();
    std::string_view name = command.program;
    if (command.executable == "ssh" && command.is_forked) {
        // ControlPersist leaves such a copy behind, which then carries every later session to that host.
        name = "";
    } else if (name.empty()) {
        name = command.executable == "ssh" ? tool_above_ssh(lineage.subspan(1))
                                           : script_of(command.executable, command.arguments).name();
    }
    return name.empty() ? command.executable : std::string(name);
}

std::string program_name(std::string_view executable, std::string_view arguments) {
    const ExecCommand command{.executable = std::string(executable), .arguments = std::string(arguments)};
    return program_name({&command, 1});
}

bool may_serve_parent(std::string_view executable) {
    return leads_to_ssh(executable) || !language_of(executable).empty();
}

}  // namespace inquest
