// How a store gets each of an agent's counts exactly once. docs/method/protocol.md explains the rules.
//
// An agent numbers its frames within a run, which has a random id and never outlives a process. The store keeps a
// cursor for each run beside the rows, so that a backup or a crash takes back both or neither.
#pragma once

#include <functional>

#include "base/range_set.h"
#include "core/history.h"
#include "core/scanning.h"

namespace inquest {

// The run that stands for all that a host stored in format 1, which had no runs. Its numbers are Unix seconds.
constexpr std::string_view kFormat1Run = "v1";

// The ids of all other runs begin with this letter, which no id of a store does.
constexpr char kRunPrefix = 'r';

constexpr std::string_view kCursorRecords = "cursors";

// Some frames of a run, summed. The frame's span divides a minute, or is an hour.
struct Piece {
    RangeSet numbers;
    Frame frame;

    // It holds all that the sender has of the run in its interval, so a store can subtract what it has already.
    bool is_complete = false;

    TimeRange interval() const { return {frame.start, frame.start + frame.span}; }
    void merge(const Piece& other);
};

// What a store has of one run.
struct Cursor {
    std::string host;  // The name under which the run is stored.
    RangeSet numbers;
    RangeSet times;     // The intervals of the pieces that were stored.
    RangeSet doubt;     // Times for which `numbers` may be wrong, after damage or a write that was cut off.
    Horizons horizons;  // Before these, the store has the run only in minutes, or in hours.

    std::int64_t last_live = 0;  // The highest number that came while the run was live.

    bool lacks(const RangeSet& wanted, TimeRange interval) const {
        return !numbers.contains(wanted) || doubt.overlaps(interval);
    }

    // Whether the store may have any of the run's counts in the interval.
    bool touches(TimeRange interval) const { return times.overlaps(interval) || doubt.overlaps(interval); }

    // The interval, widened until the store can tell what it has of it.
    TimeRange comparable(TimeRange interval) const;

    void raise_horizons(Horizons least);

    std::string encode() const;
    static Cursor decode(std::string_view bytes);
    Record record(const Origin& origin) const;
    static std::string record_id(const Origin& origin);

    // For kFormat1Run, from the coverage that the store has of the host.
    static Cursor of_coverage(const std::string& host, const std::vector<Coverage>& coverage);

    bool operator==(const Cursor&) const = default;
};

// What the sender knows of a run that has ended. Either may be empty.
struct RunPast {
    std::string given_name;  // NAME#2, if a hub has stored the run so.
    std::string store_id;    // Of kFormat1Run: under which its batches of format 1 were sent.
};

// Pieces of one run on their way into a store. Without any, it asks for the cursor.
struct Delivery {
    Origin origin;
    std::string host;          // To store the run under, if the store does not know it yet.
    bool is_live = false;      // The sender is still adding to the run.
    std::int64_t known = 0;    // How many numbers the sender believes that the store has.
    std::int64_t offered = 0;  // The highest number that the sender has put in any earlier delivery of a live run.
    std::vector<Piece> pieces;
    RunPast past;
};

struct Delivered {
    Cursor cursor;

    // Another process has added to the live run: the sender's machine was copied, or rolled back, while it ran.
    bool is_forked = false;

    // What was new. No two that differ share a number.
    std::vector<NumberedFrame> frames;
};

// What a store has in a piece's interval.
struct StoredPart {
    Frame frame;
    bool has_other_runs = false;  // The store could not tell them apart.
};

// Decides what is new in a delivery, and moves the cursor. A piece that cannot be judged is passed over: the cursor
// tells the sender what to send in its place.
Delivered admit(Cursor& cursor, Delivery delivery, const std::function<StoredPart(const Frame&)>& stored_part);

}  // namespace inquest
