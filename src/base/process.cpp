#include "base/process.h"

#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <climits>

#include "base/clock.h"
#include "base/error.h"
#include "base/signals.h"

namespace inquest {

int run_program(const std::vector<std::string>& arguments) {
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (const auto& argument : arguments) {
        argv.push_back(const_cast<char*>(argument.c_str()));
    }
    argv.push_back(nullptr);

    Signals signals;
    sigset_t none;
    sigset_t all;
    ::sigemptyset(&none);
    ::sigfillset(&all);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t child = 0;
    const int code = ::posix_spawnp(&child, argv[0], nullptr, &attributes, argv.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    if (code != 0) {
        throw system_error("run " + arguments[0], code);
    }

    const Fd ended(static_cast<int>(::syscall(SYS_pidfd_open, child, 0)));
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
        const auto event = signals.wait(kNsPerSecond, ended.get());
        if (event == Signals::Event::stop || event == Signals::Event::reload) {
            ::kill(child, SIGTERM);
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string own_program() {
    std::array<char, PATH_MAX> path{};
    if (::readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) {
        throw system_error("find this program's file");
    }
    return path.data();
}

}  // namespace inquest
