// Says what one sleep was for, from where the thread slept and what woke it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "trace/account/account.h"
#include "trace/account/stacks.h"

namespace inquest::trace {

using ThreadId = std::uint32_t;

// Each text is about the descriptor that the system call was given.
struct Sleep {
    std::shared_ptr<const Site> site{};  // none if the thread was not seen to fall asleep
    std::string file{};
    std::string peer{};
    std::string source{};  // the disk or server that the file is on
};

// The completion, packet or timer that a wake-up goes back to.
struct Origin {
    Use use = Use::other;
    std::string on{};
    std::string request{};
    std::uint64_t time_ns = UINT64_MAX;
};

struct Wake {
    ThreadId waker = 0;        // zero: an interrupt
    ThreadId interrupted = 0;  // by the packet that woke it
    std::uint32_t process = 0;
    std::string name{};
    bool by_kernel_thread = false;
    bool by_exit = false;
    bool by_signal = false;
    bool by_sigchld = false;
    Place channel = Place::unknown;  // what the waker was using
    std::optional<Origin> origin{};
};

// `waker` is its name for the reader; empty if there is none, or if it only sent a signal.
Reason reason_for_wait(const Sleep& sleep, const Wake& wake, const std::string& waker);

}  // namespace inquest::trace
