// Where a target's time went. See "The account of the time" in docs/method/trace.md.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace inquest::trace {

enum class Use : std::uint8_t {
    user,
    kernel,
    running,  // too briefly to say where
    disk,
    rpc,
    network,
    lock,
    pipe,
    child,
    timer,
    cpu,
    other,
};

std::string_view use_name(Use use);

inline bool is_wait(Use use) {
    return use >= Use::disk;
}

// What a stretch of time went to. A text is empty where it is not known, and all are printable.
struct Reason {
    Use use = Use::other;
    std::string what{};        // "the disk"
    std::string on{};          // its name; for Use::kernel, the subsystem
    std::string by{};          // who held the lock, or was at the other end
    std::string request{};     // "write", or an RPC's procedure
    std::string via{};         // the kernel thread that waited in the target's place
    std::string call{};        // "fsync()"
    std::string program{};     // whose time it was
    std::string held_up{};     // the lock or pipe at which another thread waited for that program
    std::string subsystems{};  // where the thread slept, with commas

    auto operator<=>(const Reason&) const = default;
};

// "user code", or "waiting for the disk sda".
std::string label_of(const Reason& reason);
// "the disk sda"
std::string object_of(const Reason& reason);

struct Part {
    Reason reason;
    std::uint64_t total_ns = 0;
    std::uint64_t count = 0;  // of waits; only in Account::waits
    std::uint64_t longest_ns = 0;
};

// The parts add up to the wall time, and the largest is first.
struct ThreadAccount {
    std::string thread;  // "dd/1234"
    std::uint64_t wall_ns = 0;
    std::vector<Part> parts{};
};

struct Account {
    // The critical path. It ends with the thread that ended the command, or else with the busiest.
    ThreadAccount path;
    bool follows_busiest = false;
    bool outlasts_command = false;
    std::uint64_t ran_ns = 0;            // of all threads
    std::vector<ThreadAccount> threads;  // the busiest few
    std::uint64_t thread_count = 0;
    std::vector<Part> waits;  // of all threads
    std::uint64_t samples = 0;
    std::vector<std::string> still_there;  // the programs that had not ended
};

// Joins the parts that have one label. A detail stays if it holds for most of their time.
std::vector<Part> by_label(const std::vector<Part>& parts);

}  // namespace inquest::trace
