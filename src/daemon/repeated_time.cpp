#include "daemon/repeated_time.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "core/passed_twice.h"

namespace inquest {

void RepeatedTime::note(std::vector<Frame>& frames) {
    Frame note;
    for (const auto& frame : frames) {
        for (const auto& interval : frame.coverage) {
            if (!interval.problem.empty()) {
                continue;
            }
            const auto [known, is_first] = reached_.try_emplace(interval.source);
            if (is_first || interval.range.since < known->second - 1) {
                note.start = frame.start;
                add_gaps(note, interval);
            }
            known->second = interval.range.until;
        }
    }
    if (!note.coverage.empty()) {
        frames.insert(frames.begin(), std::move(note));
    }
}

void RepeatedTime::add_gaps(Frame& note, const Coverage& first) const {
    const Seconds since = first.range.since;
    std::vector<Coverage> stored;
    try {
        stored = history_.coverage({since, kAllTime.until});
    } catch (const Error& error) {
        log_debug(error.what());  // The frames must still reach a hub, and the write reports it.
    }
    for (const auto& earlier : stored) {
        if (earlier.host != host_ || earlier.source != first.source || !earlier.problem.empty()) {
            continue;
        }
        if (earlier.range.until > since + 1) {
            note.cover(
                {first.source, {std::max(since, earlier.range.since), earlier.range.until}, std::string(kPassedTwice)});
        }
    }
}

}  // namespace inquest
