#pragma once

#include "core/delivery.h"

namespace inquest {

// What an agent still holds of a run, as a list in which each frame's number stands once.
class RunLog {
public:
    // One frame or, once that has been rolled up and deleted, the frames of a minute or an hour.
    struct Entry {
        Piece piece;       // Without rows. It is complete if it is such a sum.
        TimeRange blocks;  // Where the log finds one frame's rows.
    };

    virtual ~RunLog() = default;

    // In the order of their last numbers, from this one on, until `visit` returns false.
    virtual void visit_from(std::int64_t number, const std::function<bool(const Entry&)>& visit) const = 0;

    virtual std::vector<Entry> overlapping(TimeRange interval) const = 0;

    // One frame. Nothing if some of its rows have been lost.
    virtual std::optional<Frame> frame_of(const Entry& entry) const = 0;

    // The rows of all the entries in an interval that none of them crosses.
    virtual Frame rows_in(TimeRange interval) const = 0;
};

}  // namespace inquest
