#pragma once

#include <mutex>

#include "base/periodic.h"
#include "core/frame.h"

namespace inquest {

// Writes this process's own frames on a thread of its own. While writes fail or hang, frames wait in memory, and are
// merged as they pile up, so that the totals survive.
class FrameWriter {
public:
    // Removes the frames that it has taken, whether or not it then throws. It is also called without any, to try again.
    using Write = std::function<void(std::vector<Frame>&)>;

    explicit FrameWriter(Write write);

    void add(std::vector<Frame> frames);

    // Writes what is waiting, on the caller's thread. Throws if it cannot.
    void flush();

private:
    Write write_;
    std::mutex queue_mutex_;
    std::vector<Frame> queue_;
    std::mutex flush_mutex_;
    std::vector<Frame> backlog_;
    Periodic thread_;
};

}  // namespace inquest
