#include "app/frame_writer.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace inquest {
namespace {

constexpr std::int64_t kMaintainEveryNs = 5 * kNsPerSecond;
constexpr Seconds kLargestTrustedStep = kHour;
constexpr Seconds kLongestTrustedAbsence = kDay;
constexpr Seconds kTrustStepAfter = kHour;
constexpr std::size_t kMaxWaitingFrames = 600;
constexpr std::size_t kMaxWaitingRows = 100'000;

// Past either limit, the older half becomes one frame, and its time a gap that says where the counts went.
void keep_within_limits(std::vector<Frame>& frames) {
    std::size_t rows = 0;
    for (const auto& frame : frames) {
        for (const auto& part : frame.data) {
            rows += part.size();
        }
    }
    if (frames.size() < 4 || (frames.size() <= kMaxWaitingFrames && rows <= kMaxWaitingRows)) {
        return;
    }
    const auto older = std::span(frames).first(frames.size() / 2);
    Frame sum{.start = older.back().start};
    for (auto& frame : older) {
        for (auto& stretch : frame.coverage) {
            if (stretch.problem.empty()) {
                stretch.problem =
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

// A host may boot with its clock years ahead, which looks like a long absence. That too counts as a step.
Seconds trusted_start(const History& history) {
    const Seconds wall = wall_seconds();
    Seconds last_stored = 0;
    try {
        for (const auto& stretch : history.coverage({wall, wall + 1})) {
            last_stored = std::max(last_stored, stretch.range.until);
        }
    } catch (const Error& error) {
        log_debug(error.what());  // The first write reports it.
    }
    return last_stored > 0 && wall - last_stored > kLongestTrustedAbsence ? last_stored : wall;
}

}  // namespace

FrameWriter::FrameWriter(Store& store, Write write)
    : store_(store),
      write_(std::move(write)),
      trusted_offset_(trusted_start(store) - monotonic_ns() / kNsPerSecond),
      trusted_at_(monotonic_ns() / kNsPerSecond),
      thread_("writing history", std::chrono::seconds(5), [this] { work(); }) {}

void FrameWriter::add(std::vector<Frame> frames) {
    {
        const std::lock_guard lock(queue_mutex_);
        move_to_end(queue_, std::move(frames));
    }
    thread_.wake();
}

void FrameWriter::flush() {
    try {
        write_waiting();
    } catch (const Error& error) {
        throw Error(std::string(error.what()) + ": the last counts were not stored, and their time is a gap",
                    error.advice());
    }
}

void FrameWriter::write_waiting() {
    const std::lock_guard flushing(flush_mutex_);
    std::unique_lock lock(queue_mutex_);
    auto fresh = std::exchange(queue_, {});
    lock.unlock();
    move_to_end(backlog_, std::move(fresh));
    if (!backlog_.empty()) {
        write_(backlog_);
        backlog_.clear();
    }
}

// A clock that is years ahead for a minute must not expire all history, so a large step counts only once it has lasted.
Seconds FrameWriter::trusted_time() {
    const Seconds wall = wall_seconds();
    const Seconds steady = monotonic_ns() / kNsPerSecond;
    if (std::abs(wall - steady - trusted_offset_) <= kLargestTrustedStep || steady - trusted_at_ >= kTrustStepAfter) {
        trusted_offset_ = wall - steady;
        trusted_at_ = steady;
    }
    return std::min(wall, steady + trusted_offset_);
}

void FrameWriter::work() {
    // Retention runs after a failed write too: it may be what makes room.
    std::exception_ptr failure;
    try {
        write_waiting();
    } catch (const std::exception&) {
        failure = std::current_exception();
    }
    if (monotonic_ns() >= maintain_at_ns_) {
        maintain_at_ns_ = monotonic_ns() + kMaintainEveryNs;
        try {
            store_.maintain(trusted_time());
            maintain_failure_ = nullptr;
        } catch (const std::exception&) {
            maintain_failure_ = std::current_exception();
        }
        // A roll-up needs megabytes for a moment.
        ::malloc_trim(0);
    }
    if (failure || maintain_failure_) {
        std::rethrow_exception(failure ? failure : maintain_failure_);
    }
}

}  // namespace inquest
