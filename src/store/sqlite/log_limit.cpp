#include "store/sqlite/log_limit.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// Twice the size at which SQLite makes a checkpoint by itself.
constexpr off_t kLargestLogBytes = 8'400'000;

constexpr std::int64_t kPollNs = 20'000'000;

// A backup reads for minutes, and queries must not wait for that. So the writer waits for readers 5 s at first, up to
// 20 s later on, and lets them in for three times as long in between.
constexpr std::int64_t kFirstWaitNs = 5 * kNsPerSecond;
constexpr int kMostDoublings = 2;
constexpr int kOpenForTimesAsLong = 3;

Fd open_log(const std::string& database) {
    return Fd(::open((database + "-wal").c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace

void LogLimit::enforce(Database& writer) {
    const auto now_ns = monotonic_ns();
    if (now_ns < try_at_ns_) {
        return;
    }
    try_at_ns_ = now_ns + kPollNs;
    struct stat log{};
    const auto wait_ns = kFirstWaitNs << std::min(failures_, kMostDoublings);
    if (::stat((writer.path() + "-wal").c_str(), &log) != 0 || log.st_size <= kLargestLogBytes ||
        writer.try_to_truncate_log()) {
        gate_ = {};
        failures_ = 0;
    } else if (!gate_) {
        gate_ = open_log(writer.path());
        deadline_ns_ = now_ns + wait_ns;
        if (::flock(gate_.get(), LOCK_EX | LOCK_NB) != 0) {
            gate_ = {};
        }
    } else if (now_ns >= deadline_ns_) {
        gate_ = {};
        ++failures_;
        try_at_ns_ = now_ns + kOpenForTimesAsLong * wait_ns;
    }
}

// The writer may be frozen, so the wait has an end.
void wait_for_log_truncation(const std::string& directory, const std::function<void()>& meanwhile) {
    const auto log = open_log(store_path(directory));
    const auto deadline_ns = monotonic_ns() + (kFirstWaitNs << kMostDoublings);
    while (log && ::flock(log.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK && monotonic_ns() < deadline_ns) {
        std::this_thread::sleep_for(std::chrono::nanoseconds(kPollNs));
        meanwhile();
    }
}

}  // namespace inquest
