#include "app/seams.h"

#include <algorithm>

namespace inquest {

void Seams::note(std::span<const Frame> frames, const std::function<void(const Frame&)>& store) {
    auto reached = reached_;
    Frame note;
    for (const auto& frame : frames) {
        for (const auto& stretch : frame.coverage) {
            if (!stretch.problem.empty()) {
                continue;
            }
            // A reload's last tick and the next one's first share a second.
            const auto [known, is_first] = reached.try_emplace(stretch.source);
            if (is_first || stretch.range.since < known->second - 1) {
                note.start = frame.start;
                add_gaps(note, stretch, is_first);
            }
            known->second = stretch.range.until;
        }
    }
    if (!note.coverage.empty()) {
        store(note);
    }
    reached_ = std::move(reached);
}

void Seams::add_gaps(Frame& note, const Coverage& first, bool restarted) const {
    const Seconds since = first.range.since;
    for (const auto& earlier : history_.coverage({since, kAllTime.until})) {
        if (earlier.host != host_ || earlier.source != first.source || !earlier.problem.empty()) {
            continue;
        }
        if (earlier.range.until > since + 1) {
            note.cover({first.source,
                        {std::max(since, earlier.range.since), earlier.range.until},
                        "the clock was set back: this time passed twice, and holds the counts of both"});
        } else if (restarted && earlier.range.until >= since) {
            note.cover({first.source, {earlier.range.until - 1, since + 1}, "the agent was restarted"});
        }
    }
}

}  // namespace inquest
