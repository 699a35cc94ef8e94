#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "trace/capture/follower.h"
#include "trace/capture/target.h"
#include "trace/graph/event.h"
#include "trace/select/catalog.h"

namespace inquest::trace {

// A way to have the kernel report the selected probes. Making one attaches it; destroying it detaches.
// Those that are BPF programs write into the follower's buffer, and so have no streams of their own.
class Engine {
public:
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    virtual std::size_t stream_count() const { return 0; }
    // Appends to each stream, in the order of time, at least all that happened before `until_ns`.
    virtual void read(std::uint64_t /*until_ns*/, std::span<std::vector<Event>> /*streams*/) {}
    virtual void follow(pid_t /*thread*/) {}
    virtual void drop(const std::string& /*function*/) {}
    virtual std::uint64_t lost_events() const { return 0; }
};

std::unique_ptr<Engine> attach_kprobe_multi(const std::vector<Probe>& functions, const Follower& follower);
std::unique_ptr<Engine> attach_ftrace(const std::vector<Probe>& functions, const Target& target,
                                      std::uint64_t buffer_bytes);
std::unique_ptr<Engine> attach_tracepoints(const std::vector<Probe>& tracepoints, const Follower& follower);

// Built-in functions are not labelled yet.
std::vector<Probe> list_functions();
std::vector<Probe> list_tracepoints();

// From /sys/devices/system/cpu/possible.
std::size_t possible_cpus();

}  // namespace inquest::trace
