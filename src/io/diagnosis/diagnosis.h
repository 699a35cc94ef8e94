// The one diagnosis of storage: from a subject's requests, their usual level and the connection's evidence, to episodes
// with a cause. It does no I/O. docs/method/diagnosis.md has the method.
#pragma once

#include <span>
#include <vector>

#include "io/diagnosis/moment.h"

namespace inquest::io {

struct Episode : Verdict {
    TimeRange range;
    std::optional<Seconds> onset;  // When it began, if that was seen. It may lie before the range.
    Latency latency;
    std::string only_op;  // If it concerns one operation among others, `latency` is of that one.
    std::uint64_t failed = 0;
    std::string error;          // Of most failures.
    double waited_ns = 0;       // The longest that a request was seen in flight.
    double harm = 0;            // Its seconds, each weighed by how bad it was.
    bool is_usual = false;      // Slow, but no slower than ever.
    bool has_lasted = true;     // Otherwise it may be noise.
    bool is_recurring = false;  // It comes and goes. `latency` is of its slow steps.
    bool is_ongoing = false;    // The last step of all is in it.
    bool has_ended = false;     // All was seen to be well after it.
};

// Those in `range`, the worst first. `moments` are the steps with requests, in order, and may begin earlier. Failures
// and waits for locks are episodes of their own, so they may overlap others.
std::vector<Episode> diagnose(std::span<const Moment> moments, TimeRange range, Thresholds thresholds);

bool is_worse(const Episode& a, const Episode& b);

// "the server 10.0.0.9 is slow (it says to try later, with NFS4ERR_DELAY)".
std::string in_words(const Episode& episode, const std::string& server);

}  // namespace inquest::io
