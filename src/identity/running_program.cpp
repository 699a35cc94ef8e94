#include "identity/running_program.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <vector>

#include "base/file.h"
#include "base/handle.h"
#include "base/text.h"
#include "identity/program.h"
#include "identity/script.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxAncestors = 8;
constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC

struct LiveProcess {
    ExecCommand command;
    int parent = 0;
    std::string session;
    std::uint64_t start_ticks = 0;
    bool lacks_arguments = false;  // It had none, or a title has replaced them.
};

// The name of the file that exec was given: for a #! script, the script. The kernel puts it beyond the arguments and
// the environment, where no title reaches.
std::string executed_name(const std::string& directory) {
    const auto vector = try_read_file(directory + "/auxv").value_or("");
    std::array<std::uint64_t, 2> entry{};
    for (std::size_t at = 0; entry[0] != AT_EXECFN; at += sizeof entry) {
        if (at + sizeof entry > vector.size()) {
            return "";
        }
        std::memcpy(entry.data(), &vector[at], sizeof entry);
    }
    const Fd memory(::open((directory + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
    char text[4096] = {};
    if (::pread(memory.get(), text, sizeof text, static_cast<off_t>(entry[1])) <= 0) {
        return "";
    }
    const auto path = field_text(text);
    return std::string(path.starts_with("/proc/") || path.starts_with("/dev/fd/") ? "" : base_name(path));
}

std::string executable_name(const std::string& directory) {
    constexpr std::string_view kDeleted = " (deleted)";
    std::error_code gone;
    auto name = std::filesystem::read_symlink(directory + "/exe", gone).filename().string();
    if (name.ends_with(kDeleted)) {
        name.resize(name.size() - kDeleted.size());
    }
    // NFS renames a file that is deleted while in use.
    const auto original = name.starts_with(".nfs") ? executed_name(directory) : "";
    return original.empty() ? name : original;
}

std::optional<LiveProcess> read_process(int pid) {
    enum Field { parent = 1, session = 3, flags = 6, start = 19 };
    const auto directory = "/proc/" + std::to_string(pid);
    const auto stat = try_read_file(directory + "/stat").value_or("");
    const auto fields = split(trim(std::string_view(stat).substr(stat.rfind(')') + 1)), ' ');
    LiveProcess process{.command = {.executable = executable_name(directory)}};
    ExecCommand& command = process.command;
    if (fields.size() <= start || command.executable.empty()) {
        return std::nullopt;
    }
    process.parent = parse_number<int>(fields[parent]).value_or(0);
    process.session = fields[session];
    process.start_ticks = parse_number<std::uint64_t>(fields[start]).value_or(0);
    command.is_forked = (parse_number<unsigned>(fields[flags]).value_or(0) & kForkedWithoutExec) != 0;

    const auto language = language_of(command.executable);
    if (language.empty()) {
        return process;
    }
    command.arguments = try_read_file(directory + "/cmdline").value_or("");
    process.lacks_arguments = command.arguments.find_first_not_of(std::string_view("\0 ", 2),
                                                                  command.arguments.find('\0')) == std::string::npos;
    if (const auto script = process.lacks_arguments ? executed_name(directory) : ""; language_of(script).empty()) {
        command.program = script;
    }
    if (language == "node") {
        const auto environment = try_read_file(directory + "/environ").value_or("");
        command.has_node_channel = std::ranges::any_of(
            split(environment, '\0'), [](std::string_view entry) { return entry.starts_with("NODE_CHANNEL_FD="); });
    }
    return process;
}

}  // namespace

std::vector<int> pids_in(const std::string& cgroup_directory) {
    std::vector<int> pids;
    const auto add = [&](const auto& names) {
        for (const auto& name : names) {
            if (const auto pid = parse_number<int>(name)) {
                pids.push_back(*pid);
            }
        }
    };
    if (cgroup_directory.empty()) {
        add(list_directory("/proc"));
    } else if (const auto members = try_read_file(cgroup_directory + "/cgroup.procs")) {
        add(split(*members, '\n'));
        for (const auto& name : list_directory(cgroup_directory)) {
            std::ranges::copy(pids_in(std::string(cgroup_directory).append("/").append(name)),
                              std::back_inserter(pids));
        }
    }
    return pids;
}

std::optional<RunningProgram> running_program(int pid) {
    auto process = read_process(pid);
    if (!process) {
        return std::nullopt;
    }
    RunningProgram running{.executable = process->command.executable, .start_ticks = process->start_ticks};
    std::vector lineage{process->command};
    for (std::size_t step = 0; step < kMaxAncestors && may_serve_parent(process->command.executable); ++step) {
        auto parent = read_process(process->parent);
        // A parent in another session has probably only adopted the process.
        if (!parent || parent->session != process->session) {
            break;
        }
        if (process->lacks_arguments && process->command.is_forked &&
            process->command.executable == parent->command.executable) {
            lineage.pop_back();
        }
        lineage.push_back(parent->command);
        process = std::move(parent);
    }
    running.program = program_name(lineage);
    return running;
}

}  // namespace inquest
