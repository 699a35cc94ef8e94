#pragma once

#include <csignal>
#include <cstdint>

#include "base/handle.h"

namespace inquest {

// Turns SIGINT, SIGTERM and SIGHUP into events. Make it before any thread, since threads inherit its mask.
class Signals {
public:
    enum class Event { timeout, stop, reload, input };

    Signals();
    ~Signals();

    // Waits for a signal, or for `input_fd` to become readable.
    Event wait(std::int64_t timeout_ns, int input_fd = -1);

private:
    sigset_t previous_{};
    Fd fd_;
};

}  // namespace inquest
