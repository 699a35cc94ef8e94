#include "base/signals.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/error.h"

namespace inquest {

Signals::Signals() {
    sigset_t taken;
    ::sigemptyset(&taken);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        ::sigaddset(&taken, number);
    }
    ::pthread_sigmask(SIG_BLOCK, &taken, &previous_);
    fd_ = Fd(::signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd_) {
        throw system_error("wait for signals");
    }
}

Signals::~Signals() {
    // A second SIGTERM that came during shutdown would otherwise turn a clean exit into a death.
    for (signalfd_siginfo info{}; ::read(fd_.get(), &info, sizeof info) > 0;) {
    }
    ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

Signals::Event Signals::wait(std::int64_t timeout_ns, int input_fd) {
    timeout_ns = std::max<std::int64_t>(timeout_ns, 0);
    const timespec timeout{timeout_ns / kNsPerSecond, timeout_ns % kNsPerSecond};
    std::array<pollfd, 2> fds{{{fd_.get(), POLLIN, 0}, {input_fd, POLLIN, 0}}};
    ::ppoll(fds.data(), fds.size(), &timeout, nullptr);
    if (signalfd_siginfo info{}; fds[0].revents != 0 && ::read(fd_.get(), &info, sizeof info) > 0) {
        return info.ssi_signo == SIGHUP ? Event::reload : Event::stop;
    }
    return fds[1].revents != 0 ? Event::input : Event::timeout;
}

}  // namespace inquest
