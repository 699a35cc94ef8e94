#include "core/backfill.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace inquest {

TimeRange Interval::seconds() const {
    return {since_ns / kNsPerSecond, std::max(since_ns, until_ns - 1) / kNsPerSecond + 1};
}

std::uint64_t Interval::share(std::uint64_t amount, TimeRange part) const {
    const auto before = [&](Seconds time) -> std::uint64_t {
        const auto elapsed_ns = time * kNsPerSecond - since_ns;
        if (elapsed_ns <= 0 || elapsed_ns >= length_ns()) {
            return elapsed_ns <= 0 ? 0 : amount;
        }
        return static_cast<unsigned __int128>(amount) * elapsed_ns / length_ns();
    };
    return before(part.until) - before(part.since);
}

void Backfill::add(const std::function<void(Tick&)>& write) {
    const std::lock_guard lock(mutex_);
    write(rows_);
}

void Backfill::cover(const std::string& source, TimeRange range, std::string_view problem) {
    const std::lock_guard lock(mutex_);
    if (range.length() > 0) {
        coverage_.cover({.source = source, .range = range, .problem = printable(problem)});
    }
}

void Backfill::move_to(Tick& tick) {
    const std::lock_guard lock(mutex_);
    for (const auto& [start, frame] : std::exchange(rows_.frames, {})) {
        tick.frame_at(start).merge(frame);
    }
    for (const auto& interval : std::exchange(coverage_.coverage, {})) {
        tick.frame().cover(interval);
    }
}

}  // namespace inquest
