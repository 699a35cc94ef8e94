#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/handle.h"
#include "bpf/handles.h"
#include "follow.skel.h"
#include "trace/capture/target.h"
#include "trace/graph/event.h"

struct trace_state;

namespace inquest::trace {

using ThreadNames = std::unordered_map<LaneId, std::string>;

// The command's side of follow.bpf.c.
class Follower {
public:
    struct Options {
        std::uint32_t buffer_bytes = 0;  // a power of two
        bool packets = false;
        bool tracepoints = false;
    };

    // Loads, but attaches nothing yet.
    Follower(const Target& target, Options options);
    Follower(const Follower&) = delete;
    Follower& operator=(const Follower&) = delete;
    ~Follower();

    void attach();
    // Appends events until one is later than `until_ns`, or there are no more.
    void read(std::uint64_t until_ns, std::vector<Event>& events);

    // A kernel address as "name" or "name [module]".
    std::string symbol_at(std::uint64_t address) const;
    // The kprobe-multi engine skips this function from now on.
    void mute(std::uint64_t address);

    std::uint64_t lost_events() const;
    const ThreadNames& names() const { return names_; }
    int state_map() const;
    int events_map() const;
    const bpf_program& tracepoint_program() const;

private:
    int take_record(const void* data, std::size_t size) noexcept;

    Skeleton<follow_bpf> probe_;
    std::vector<BpfLink> links_;
    Handle<ring_buffer, ring_buffer__free> ring_;
    trace_state* state_ = nullptr;
    ThreadNames names_;
    std::vector<Event>* batch_ = nullptr;
    std::uint64_t until_ns_ = 0;
};

}  // namespace inquest::trace
