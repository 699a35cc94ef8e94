#include "cli/agent_cost.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <thread>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "bpf/statistics.h"

namespace inquest {
namespace {

struct RunningAgent {
    pid_t pid = 0;
    bool watches_whole_host = false;
    ProgramStatistics programs{};
    std::int64_t cpu_ns = 0;
};

// Those of this network namespace. Each has its own net/dev, which any user may look at, unlike ns/net.
std::vector<RunningAgent> running_agents() {
    std::vector<RunningAgent> agents;
    for (const std::string& entry : list_directory("/proc")) {
        const auto pid = parse_number<pid_t>(entry);
        const auto directory = "/proc/" + entry;
        if (std::error_code gone; !pid || try_read_file(directory + "/comm") != "inquest\n" ||
                                  !std::filesystem::equivalent(directory + "/net/dev", "/proc/self/net/dev", gone)) {
            continue;
        }
        const auto line = try_read_file(directory + "/cmdline").value_or("");
        if (const auto words = split(line, '\0'); words.size() > 1 && words[1] == "agent") {
            agents.push_back(
                {*pid, std::ranges::none_of(words, [](auto word) { return word.starts_with("--cgroup"); })});
        }
    }
    return agents;
}

// Negative once the process has ended.
std::int64_t cpu_time_ns(pid_t process) {
    clockid_t clock{};
    timespec used{};
    const bool is_known = clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0;
    return is_known ? (used.tv_sec * kNsPerSecond) + used.tv_nsec : -1;
}

}  // namespace

Checks check_agent_cost() {
    auto agents = running_agents();
    if (agents.empty()) {
        return {};
    }
    // Timing slows every BPF program of the host a little, and an agent with --cgroup is meant to leave the rest alone.
    const Fd timing = std::ranges::any_of(agents, &RunningAgent::watches_whole_host) ? time_programs() : Fd();
    for (RunningAgent& agent : agents) {
        agent.programs = statistics_of_programs(agent.pid);
        agent.cpu_ns = cpu_time_ns(agent.pid);
    }
    const auto start_ns = monotonic_ns();
    std::this_thread::sleep_for(std::chrono::seconds(2));
    const auto span_ns = static_cast<double>(monotonic_ns() - start_ns);

    Checks checks;
    for (const RunningAgent& agent : agents) {
        const auto programs = statistics_of_programs(agent.pid);
        const auto cpu_ns = cpu_time_ns(agent.pid);
        if (cpu_ns < 0 || programs.runs < agent.programs.runs) {
            continue;
        }
        const auto percent = [&](auto ns) { return 100 * static_cast<double>(ns) / span_ns; };
        auto detail = fmt::format("in {}, the agent's process {} used {:.2f}% of a core", format_duration_ns(span_ns),
                                  agent.pid, percent(cpu_ns - agent.cpu_ns));
        detail +=
            timing ? fmt::format(", and its programs in the kernel {:.2f}% in {} runs",
                                 percent(programs.run_ns - agent.programs.run_ns), programs.runs - agent.programs.runs)
                   : "; its programs in the kernel are timed only if doctor runs as root and the agent has no --cgroup";
        checks.push_back({"cost", Check::Status::ok, detail});
    }
    return checks;
}

}  // namespace inquest
