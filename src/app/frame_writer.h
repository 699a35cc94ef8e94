#pragma once

#include <mutex>

#include "base/periodic.h"
#include "model/history.h"

namespace inquest {

// Writes this process's own frames on a thread of its own, and keeps the store rolled up and within its retention.
// While writes fail, frames wait in memory, and are merged as they pile up, so that the totals survive.
class FrameWriter {
public:
    // Stores all the frames, or throws and stores none.
    using Write = std::function<void(std::span<const Frame>)>;

    FrameWriter(Store& store, Write write);

    void add(std::vector<Frame> frames);

    // Writes what is waiting, on the caller's thread, before the process ends. Throws if it cannot.
    void flush();

private:
    void work();
    void write_waiting();
    Seconds trusted_time();

    Store& store_;
    Write write_;
    std::mutex queue_mutex_;
    std::vector<Frame> queue_;
    std::mutex flush_mutex_;
    std::vector<Frame> backlog_;
    std::int64_t maintain_at_ns_ = 0;
    std::exception_ptr maintain_failure_;
    Seconds trusted_offset_;  // The wall clock less the monotonic one.
    Seconds trusted_at_;      // When the two last agreed on it, by the monotonic clock.
    Periodic thread_;
};

}  // namespace inquest
