// What a kernel stack says about a sleep, a wake-up or a sample.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "trace/account/account.h"

namespace inquest::trace {

struct Symbol {
    std::string name;
    std::string subsystem;
    bool is_probe = false;
    bool is_interrupt = false;
};

Symbol make_symbol(std::string name, std::string subsystem);

// The innermost first.
using Stack = std::span<const Symbol* const>;

enum class Place : std::uint8_t {
    unknown,
    file_lock,
    kernel_lock,
    futex,
    pipe,
    child,
    timer,
    rpc,
    socket,
    local_socket,
    event,
    terminal,
    poll,     // of anything that can be polled
    storage,  // a page, a request or a journal, of a disk or of a server
    writeback,
    signal,
    stopped,
};

struct Site {
    Place place = Place::unknown;
    std::string function{};  // the innermost that is more than a way to sleep
    std::string call{};
    std::string subsystems{};
    bool has_descriptor = false;  // as the call's first argument
    bool is_remote = false;       // in a network file system
    bool is_local = false;        // in a disk's file system, or the block layer
};

Site site_of(Stack stack);

// For a sample. An empty stack is user code.
Reason reason_for_running(Stack stack);
Reason running_probes();

}  // namespace inquest::trace
