#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/handle.h"
#include "bpf/handles.h"
#include "follow.skel.h"
#include "trace/account/accountant.h"
#include "trace/capture/scheduling.h"
#include "trace/capture/target.h"
#include "trace/graph/event.h"
#include "trace/select/symbols.h"

namespace inquest::trace {

using ThreadNames = std::unordered_map<LaneId, std::string>;

// The command's side of follow.bpf.c.
class Follower {
public:
    struct Options {
        std::uint32_t buffer_bytes = 0;  // a power of two
        bool calls = false;              // otherwise only the account of the time is kept
        bool packets = false;
        bool tracepoints = false;
    };

    // Loads, but attaches nothing yet.
    Follower(const Target& target, Options options);
    Follower(const Follower&) = delete;
    Follower& operator=(const Follower&) = delete;
    ~Follower() = default;

    // Also appends the joins of the threads that a running target has already.
    void attach(const Target& target, std::vector<Event>& events);
    // Appends events until one is later than `until_ns`, or there are no more.
    void read(std::uint64_t until_ns, std::vector<Event>& events);

    // Tells the accountant of the threads whose last events were lost, and ends those that are gone.
    void close_gaps(std::uint64_t now_ns);

    // A kernel address as "name", perhaps followed by "+0xOFFSET/0xSIZE" and " [module]".
    std::string symbol_at(std::uint64_t address) const;
    bool can_name_addresses() const { return !symbols_ || symbols_->has_addresses(); }
    // The kprobe-multi engine skips this function from now on.
    void mute(std::uint64_t address);

    Accountant& accountant() { return accountant_; }
    std::uint64_t lost_events() const;
    const ThreadNames& names() const { return names_; }
    // What this kernel keeps the follower from doing.
    const std::vector<std::string>& notices() const { return notices_; }
    int state_map() const;
    int lanes_map() const;
    int events_map() const;
    int batches_map() const;
    const bpf_program& tracepoint_program() const;

private:
    void make_up_for_missing_types();
    void start_sampling();
    void adopt_threads(const Target& target, std::vector<Event>& events);
    int take_record(const void* data, std::size_t size) noexcept;

    Options options_;
    Accountant accountant_;
    SchedulingReader scheduling_;
    Skeleton<follow_bpf> probe_;
    std::vector<BpfLink> links_;
    std::vector<BpfLink> links_until_start_;
    Handle<ring_buffer, ring_buffer__free> ring_;
    MappedArray<trace_state> state_;
    std::optional<KernelSymbols> symbols_;  // only where BPF cannot name an address, as before Linux 5.13
    std::vector<std::string> notices_;
    ThreadNames names_;
    std::vector<Event>* batch_ = nullptr;
    std::uint64_t until_ns_ = 0;
};

}  // namespace inquest::trace
