#include "trace/capture/tracefs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>

#include <fmt/core.h>

#include "base/error.h"

namespace inquest::trace {
namespace {

constexpr const char* kLedgerPath = "/run/inquest-ftrace";

// A shell, so that `pkill -9 inquest` spares it. Its input ends when we do; its output is the ledger, with one file
// and value a line. The kernel refuses a change of tracer until it has closed our buffers, hence the retries.
constexpr const char* kRestoreScript = R"(trap '' INT TERM HUP QUIT
read -r _
exec 3>&1 >/dev/null
while read -r file value; do
    tries=20
    until echo "$value" >"$file" || [ $((tries -= 1)) = 0 ]; do sleep 0.1; done
done </proc/self/fd/3
: >/proc/self/fd/3)";

void write_whole(const Fd& file, std::string_view text, const std::string& name) {
    // ftrace takes one word at each write.
    while (!text.empty()) {
        const auto written = ::write(file.get(), text.data(), text.size());
        if (written <= 0) {
            throw system_error(fmt::format("write ftrace's {}", name));
        }
        text.remove_prefix(static_cast<std::size_t>(written));
    }
}

}  // namespace

Tracefs::Tracefs() {
    directory_ = Fd(::open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (has("trace_pipe")) {
        return;
    }
    const Fd context(fsopen("tracefs", FSOPEN_CLOEXEC));
    if (!context || fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
        throw system_error("open the kernel's tracing directory");
    }
    directory_ = Fd(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
    if (!directory_) {
        throw system_error("mount the kernel's tracing directory");
    }
}

bool Tracefs::has(const std::string& file) const {
    return faccessat(directory(), file.c_str(), F_OK, 0) == 0;
}

Fd Tracefs::open(const std::string& file, int flags) const {
    Fd opened(openat(directory(), file.c_str(), flags | O_CLOEXEC));
    if (!opened) {
        const int code = errno;
        throw system_error(fmt::format("open ftrace's {}", file), code);
    }
    return opened;
}

std::string Tracefs::read(const std::string& file) const {
    const Fd opened = open(file, O_RDONLY);
    std::string text;
    std::array<char, 8192> part{};
    while (const auto size = ::read(opened.get(), part.data(), part.size())) {
        if (size < 0) {
            throw system_error(fmt::format("read ftrace's {}", file));
        }
        text.append(part.data(), static_cast<std::size_t>(size));
    }
    return text;
}

void Tracefs::set(const std::string& file, std::string_view value) const {
    write_whole(open(file, O_WRONLY | O_TRUNC), value, file);
}

void Tracefs::append(const std::string& file, const std::vector<std::string>& words) const {
    std::string text;
    for (const std::string& word : words) {
        text.append(word).push_back('\n');
    }
    write_whole(open(file, O_WRONLY | O_APPEND), text, file);
}

FtraceLease::FtraceLease(const Tracefs& tracefs)
    : tracefs_(tracefs), ledger_(::open(kLedgerPath, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600)) {
    if (!ledger_) {
        throw system_error(fmt::format("open {}", kLedgerPath));
    }
    if (flock(ledger_.get(), LOCK_EX | LOCK_NB) != 0) {
        throw Error("another inquest trace is using ftrace");
    }
    if (lseek(ledger_.get(), 0, SEEK_END) > 0) {
        start_restorer();
        await_restorer();
    }
}

FtraceLease::~FtraceLease() {
    await_restorer();
}

void FtraceLease::restore_at_end(const Settings& settings) {
    std::string lines;
    for (const auto& [file, value] : settings) {
        lines += fmt::format("{} {}\n", file, value);
    }
    write_whole(ledger_, lines, kLedgerPath);
    start_restorer();
}

void FtraceLease::start_restorer() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw system_error("make a pipe");
    }
    const Fd far_end(ends[0]);
    lifeline_ = Fd(ends[1]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addfchdir_np(&actions, tracefs_.directory());
    posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ledger_.get(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    // A session of its own keeps it from signals to our process group.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    const std::array<const char*, 4> arguments{"sh", "-c", kRestoreScript, nullptr};
    const std::array<const char*, 2> environment{"PATH=/usr/bin:/bin", nullptr};
    const int failure = posix_spawn(&restorer_, "/bin/sh", &actions, &attributes, const_cast<char**>(arguments.data()),
                                    const_cast<char**>(environment.data()));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        restorer_ = -1;
        throw system_error("start /bin/sh, which restores ftrace's settings", failure);
    }
}

void FtraceLease::await_restorer() {
    {
        const Fd closed = std::move(lifeline_);
    }
    if (restorer_ > 0) {
        waitpid(std::exchange(restorer_, -1), nullptr, 0);
    }
}

}  // namespace inquest::trace
