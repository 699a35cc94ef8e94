#include "daemon/frame_writer.h"

#include <algorithm>
#include <utility>

namespace inquest {
namespace {

constexpr std::size_t kMaxWaitingFrames = 600;
constexpr std::size_t kMaxWaitingRows = 100'000;

// Past either limit, the older half becomes one frame, and its time a gap that says where the counts went.
void keep_within_limits(std::vector<Frame>& frames) {
    std::size_t rows = 0;
    for (const auto& frame : frames) {
        rows += frame.row_count();
    }
    if (frames.size() < 4 || (frames.size() <= kMaxWaitingFrames && rows <= kMaxWaitingRows)) {
        return;
    }
    const auto older = std::span(frames).first(frames.size() / 2);
    Frame sum{.start = older.back().start};
    for (auto& frame : older) {
        for (auto& interval : frame.coverage) {
            if (interval.problem.empty()) {
                interval.problem =
                    "the store could not be written: what happened meanwhile is counted in the last second";
            }
        }
        sum.merge(frame);
    }
    sum.cap();
    frames.erase(frames.begin() + 1, frames.begin() + older.size());
    frames.front() = std::move(sum);
}

void move_to_end(std::vector<Frame>& to, std::vector<Frame> more) {
    std::move(more.begin(), more.end(), std::back_inserter(to));
    keep_within_limits(to);
}

}  // namespace

FrameWriter::FrameWriter(Write write)
    : write_(std::move(write)), thread_("writing history", std::chrono::seconds(5), [this] { flush(); }) {}

void FrameWriter::add(std::vector<Frame> frames) {
    {
        const std::lock_guard lock(queue_mutex_);
        move_to_end(queue_, std::move(frames));
    }
    thread_.wake();
}

void FrameWriter::flush() {
    const std::lock_guard flushing(flush_mutex_);
    std::unique_lock lock(queue_mutex_);
    auto fresh = std::exchange(queue_, {});
    lock.unlock();
    move_to_end(backlog_, std::move(fresh));
    write_(backlog_);
}

}  // namespace inquest
