#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace inquest {

struct RunningProgram {
    std::string executable;
    std::string program;
    std::uint64_t start_ticks = 0;  // Since the boot, as in /proc/PID/stat.
};

// The processes in a cgroup and below it, or all processes if the directory is empty.
std::vector<int> pids_in(const std::string& cgroup_directory);

// The best name that /proc has for a process whose start was not seen. Nothing for a kernel thread, or if it is gone.
// It reads the process's memory, and so may wait for as long as that waits for a file system.
std::optional<RunningProgram> running_program(int pid);

}  // namespace inquest
