#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/rows.h"

namespace inquest {

// A source's word on an interval: it was watching, or why it was not. Time without a word is a gap too.
struct Coverage {
    std::string source;  // "traffic", "nfs", "switch:NAME/INTERFACE", "service:NAME".
    TimeRange range;
    std::string problem;     // Empty if all was well.
    std::string host;        // Filled in by the history; empty in a frame.
    Seconds resolution = 1;  // The span of the frames that it came in. Filled in by the history.

    bool operator==(const Coverage&) const = default;
};

// What one host counted in one interval. Frames only ever add: several may have the same start.
struct Frame {
    Seconds start = 0;
    Seconds span = 1;  // Divides a minute, or is an hour. It divides `start`.
    std::list<Rows> data;
    std::vector<Coverage> coverage;

    // Made on first use; the reference stays valid.
    Rows& rows(const Dataset& dataset);
    const Rows* find(const Dataset& dataset) const;
    std::size_t row_count() const;

    void count_loss(std::string_view source, std::string_view what, std::uint64_t count);

    // Extends a matching interval if there is one.
    void cover(const Coverage& more);
    void merge(const Frame& other);

    // Brings each dataset within its limit of rows.
    void cap();
};

// One round of collection.
struct Tick {
    TimeRange range;    // Since the round before: one second, unless the process was held up.
    bool last = false;  // The process is stopping: hold nothing back.
    std::map<Seconds, Frame> frames;

    // Work on the rows of several sources. A source asks for it, and it runs once all have reported.
    struct Step {
        std::string name;
        std::function<void(Tick&)> run;
    };
    std::vector<Step> steps;

    // The frame of the range's last second.
    Frame& frame() { return frame_at(range.until - 1); }

    // For a source that learns of a second only later.
    Frame& frame_at(Seconds start);

    // Vouches for the tick's range, or says why not.
    void cover(std::string_view source, std::string_view problem = {});
};

class Source {
public:
    virtual ~Source() = default;

    // Adds what was counted since the last call, and its coverage. It runs on the ticking thread and must not wait
    // for the network, a disk or a directory. If it throws, the time is a gap and the source is made anew.
    virtual void collect(Tick& tick) = 0;
};

}  // namespace inquest
