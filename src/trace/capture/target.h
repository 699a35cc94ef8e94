#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/handle.h"

namespace inquest::trace {

// One of the three is set.
struct TargetChoice {
    std::vector<std::string> command;
    pid_t pid = 0;
    std::string cgroup;
};

// What is traced, and the signals that end a trace. A command is forked at once but held back until `start`,
// so that it runs exactly once whichever engine works, and never if none does.
class Target {
public:
    explicit Target(TargetChoice choice);
    Target(const Target&) = delete;
    Target& operator=(const Target&) = delete;
    ~Target() = default;

    bool is_command() const { return !choice_.command.empty(); }
    const Fd& cgroup() const { return cgroup_; }
    std::string description() const;
    // The target's processes as of now. For a cgroup, those in its whole subtree.
    std::vector<pid_t> processes() const;

    // False when a signal came first.
    bool start();
    // Passes signals on to the command meanwhile.
    void wait(std::int64_t timeout_ns);
    bool has_ended() const { return ended_; }
    // Whether a signal has asked for the end of the trace. A command is traced while it cleans up, unless the user
    // insists.
    bool is_given_up() const { return stop_signals_ >= (is_command() && !ended_ ? 2 : 1); }
    // That of a command that has ended, as a shell would give it.
    std::optional<int> status() const { return status_; }
    // Asks a command that still runs to end.
    void terminate();
    // Waits for the command, and returns the status for inquest to exit with.
    int finish();

private:
    void fork_command();
    void take_signal();

    TargetChoice choice_;
    Fd signals_;
    Fd process_;
    Fd cgroup_;
    Fd go_;
    pid_t pid_ = 0;
    bool ended_ = false;
    bool started_ = false;
    std::optional<int> status_;
    int stop_signals_ = 0;
    int last_signal_ = 0;
};

std::vector<pid_t> threads_of(pid_t process);

// Workers, the threads that run postponed interrupts, and the parent of future ones.
std::vector<pid_t> kernel_helpers();

struct PidNamespace {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
};
// Nothing in the host's own.
std::optional<PidNamespace> nested_pid_namespace();

}  // namespace inquest::trace
