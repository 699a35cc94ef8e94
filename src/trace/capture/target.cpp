#include "trace/capture/target.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "bpf/kernel.h"
#include "identity/program.h"

namespace inquest::trace {
namespace {

struct ProcessStatus {
    pid_t pid = 0;
    pid_t parent = 0;
    std::uint64_t flags = 0;
    std::string name;
};

std::vector<ProcessStatus> all_processes() {
    std::vector<ProcessStatus> found;
    for (const std::string& entry : list_directory("/proc")) {
        const auto pid = parse_number<pid_t>(entry);
        const auto status = pid ? try_read_file("/proc/" + entry + "/stat", 4096).value_or("") : "";
        // The name may itself hold brackets and spaces.
        const auto open = status.find('(');
        const auto close = status.rfind(") ");
        if (open == std::string::npos || close == std::string::npos) {
            continue;
        }
        if (const auto fields = split(std::string_view(status).substr(close + 2), ' '); fields.size() > 6) {
            found.push_back({*pid, parse_number<pid_t>(fields[1]).value_or(0),
                             parse_number<std::uint64_t>(fields[6]).value_or(0),
                             status.substr(open + 1, close - open - 1)});
        }
    }
    return found;
}

void add_cgroup_members(const std::string& directory, std::vector<pid_t>& members) {
    const auto listed = try_read_file(directory + "/cgroup.procs", 64 << 20);
    if (!listed) {
        return;
    }
    for (const auto line : split(*listed, '\n')) {
        if (const auto pid = parse_number<pid_t>(line)) {
            members.push_back(*pid);
        }
    }
    for (const std::string& entry : list_directory(directory)) {
        add_cgroup_members(fmt::format("{}/{}", directory, entry), members);
    }
}

}  // namespace

Target::Target(TargetChoice choice) : choice_(std::move(choice)), pid_(choice_.pid) {
    if (!choice_.cgroup.empty()) {
        cgroup_ = open_cgroup(choice_.cgroup);
    } else if (is_command()) {
        fork_command();
    }
    if (pid_ != 0) {
        process_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
        if (!process_ || pid_ == getpid()) {
            throw bad_input(fmt::format("no process to trace has the id {}", pid_),
                            "give a process's id, not a thread's");
        }
    }
    sigset_t taken;
    sigemptyset(&taken);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGPWR, SIGWINCH}) {
        // As under nohup.
        if (struct sigaction action{};
            sigaction(number, nullptr, &action) == 0 && (number != SIGHUP || action.sa_handler != SIG_IGN)) {
            sigaddset(&taken, number);
        }
    }
    for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
        sigaddset(&taken, number);
    }
    sigprocmask(SIG_BLOCK, &taken, nullptr);
    signals_ = Fd(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
    // A reader that leaves must not cost the report.
    std::signal(SIGPIPE, SIG_IGN);
}

void Target::fork_command() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw system_error("make a socket pair");
    }
    const Fd far_end(ends[0]);
    go_ = Fd(ends[1]);
    std::vector<char*> arguments;
    arguments.reserve(choice_.command.size() + 1);
    for (std::string& word : choice_.command) {
        arguments.push_back(word.data());
    }
    arguments.push_back(nullptr);

    // Where our parent ignores SIGCHLD, the kernel would throw the command's status away.
    const auto on_child = std::signal(SIGCHLD, SIG_DFL);
    pid_ = fork();
    if (pid_ < 0) {
        throw system_error("start the command");
    }
    if (pid_ == 0) {
        close(go_.get());
        std::signal(SIGXFSZ, SIG_DFL);
        std::signal(SIGCHLD, on_child);
        if (char go = 0; read(far_end.get(), &go, 1) != 1) {
            _exit(1);
        }
        execvp(arguments[0], arguments.data());
        const int code = errno;
        log_error(system_error(fmt::format("run {}", arguments[0]), code));
        _exit(code == ENOENT ? 127 : 126);
    }
}

std::string Target::description() const {
    if (is_command()) {
        // Arguments may hold passwords, and so may a NAME=VALUE or a whole line that was meant for a shell.
        const std::string& first = choice_.command.front();
        const auto path =
            std::string_view(first).substr(0, first.find_first_of(access(first.c_str(), X_OK) == 0 ? "=" : "= \t\n"));
        if (path.size() != first.size()) {
            return printable(path.substr(path.rfind('/') + 1));
        }
        return printable(
            program_name(path.substr(path.rfind('/') + 1), join(choice_.command, std::string_view("\0", 1)) + '\0'));
    }
    return cgroup_ ? "cgroup " + printable(choice_.cgroup) : fmt::format("process {}", pid_);
}

std::vector<pid_t> Target::processes() const {
    std::vector<pid_t> members;
    if (cgroup_) {
        add_cgroup_members(choice_.cgroup, members);
        std::erase(members, getpid());
        return members;
    }
    members.push_back(pid_);
    if (is_command()) {
        return members;
    }
    std::multimap<pid_t, pid_t> children;
    for (const ProcessStatus& process : all_processes()) {
        // The target may be the shell that started us.
        if (process.pid != getpid()) {
            children.emplace(process.parent, process.pid);
        }
    }
    for (std::size_t next = 0; next < members.size(); ++next) {
        while (const auto child = children.extract(members[next])) {
            members.push_back(child.mapped());
        }
    }
    return members;
}

bool Target::start() {
    take_signal();
    started_ = stop_signals_ == 0;
    if (is_command() && started_) {
        send(go_.get(), "g", 1, MSG_NOSIGNAL);
    }
    return started_;
}

void Target::take_signal() {
    signalfd_siginfo signal{};
    while (read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
        const auto number = static_cast<int>(signal.ssi_signo);
        const bool is_running = is_command() && started_ && !ended_;
        // To a command, SIGHUP may mean "reload" and SIGQUIT "print your threads".
        if (number == SIGINT || number == SIGTERM || (!is_running && (number == SIGHUP || number == SIGQUIT))) {
            ++stop_signals_;
            last_signal_ = number;
        }
        // The terminal has sent its Ctrl-C to the command already, and so has the command to its own group.
        if (is_running && signal.ssi_code != SI_KERNEL && std::cmp_not_equal(signal.ssi_pid, pid_)) {
            kill(pid_, number);
        }
    }
}

void Target::wait(std::int64_t timeout_ns) {
    std::array<pollfd, 2> watched{{{signals_.get(), POLLIN, 0}, {ended_ ? -1 : process_.get(), POLLIN, 0}}};
    const timespec timeout{timeout_ns / kNsPerSecond, timeout_ns % kNsPerSecond};
    ppoll(watched.data(), watched.size(), &timeout, nullptr);
    if (watched[0].revents != 0) {
        take_signal();
    }
    if (watched[1].revents != 0) {
        ended_ = true;
        if (int status = 0; is_command() && waitpid(pid_, &status, 0) == pid_) {
            status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        }
    }
}

void Target::terminate() {
    if (is_command() && !ended_ && stop_signals_ == 0) {
        kill(pid_, SIGTERM);
        // A stopped command would never take it.
        kill(pid_, SIGCONT);
    }
}

int Target::finish() {
    if (!is_command()) {
        return 0;
    }
    while (started_ && !ended_ && !is_given_up()) {
        wait(kNsPerSecond);
    }
    return started_ && status_ ? *status_ : 128 + last_signal_;
}

std::vector<pid_t> threads_of(pid_t process) {
    std::vector<pid_t> threads;
    for (const std::string& entry : list_directory(fmt::format("/proc/{}/task", process))) {
        threads.push_back(parse_number<pid_t>(entry).value_or(process));
    }
    return threads;
}

std::vector<pid_t> kernel_helpers() {
    constexpr pid_t kKthreadd = 2;
    constexpr std::uint64_t kIsWorker = 0x20;  // PF_WQ_WORKER
    std::vector<pid_t> helpers{kKthreadd};
    for (const ProcessStatus& process : all_processes()) {
        if (process.parent == kKthreadd &&
            ((process.flags & kIsWorker) != 0 || process.name.starts_with("ksoftirqd"))) {
            helpers.push_back(process.pid);
        }
    }
    return helpers;
}

std::optional<PidNamespace> nested_pid_namespace() {
    constexpr std::uint64_t kHostInode = 0xEFFFFFFC;  // PROC_PID_INIT_INO
    struct stat own{};
    if (stat("/proc/self/ns/pid", &own) != 0 || own.st_ino == kHostInode) {
        return std::nullopt;
    }
    return PidNamespace{own.st_dev, own.st_ino};
}

}  // namespace inquest::trace
