#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/utc_offsets.h"
#include "core/frame.h"

namespace inquest {

constexpr std::size_t kMaxScanBytes = 500'000'000;

struct Scan {
    const Dataset* dataset = nullptr;
    TimeRange range;
    std::vector<std::string> by;  // Distinct keys of the dataset, or the host.
    std::vector<Filter> where;
    Seconds step = 0;                       // 0 for one sum over the range.
    std::size_t max_bytes = kMaxScanBytes;  // Of its result. A larger one is refused as TooLarge.
};

struct Scanned {
    // The range and the step, widened where the history is coarser than was asked.
    TimeRange range;
    Seconds step = 0;
    std::vector<std::string> keys;  // Of every step's rows.

    // By the step's start, a multiple of the step; empty steps are left out. Without a step: one entry, at
    // `range.since`.
    std::map<Seconds, Rows> steps;

    // A store counts steps in UTC. `select` can cut them by a reader's clocks instead.
    UtcOffsets utc_offsets;

    // The result of a scan without a step.
    Rows& rows() & { return steps.begin()->second; }
    Rows rows() && { return std::move(steps.begin()->second); }
};

// Something that changes, such as a finding or a baseline. The one with the highest `revision` wins.
struct Record {
    std::string collection;
    std::string id;
    TimeRange range;  // What it concerns. It is deleted once that is older than all history.
    std::uint64_t revision = 0;
    std::string body;

    bool operator==(const Record&) const = default;
};

// The range of a record that is always current.
constexpr TimeRange kAllTime{0, 253'402'300'800};

// What was worked out from an interval of history, and is kept so that it need not be again. A store may lose it at any
// time, and deletes it with the history of its unit.
struct Summary {
    // A reader that needs only the first parts does not pay for the others.
    enum Part { head, brief, full, part_count };

    std::string series;
    Seconds unit = 1;  // A second, a minute or an hour.
    Seconds start = 0;
    std::array<std::string, part_count> parts;
};

struct SummaryScan {
    std::string series;  // Empty for all.
    Seconds unit = 1;
    TimeRange range;  // Of their starts.
    Summary::Part last_part = Summary::head;
};

struct Limit;

// Whatever answers queries. Safe to call from several threads.
class History {
public:
    virtual ~History() = default;

    virtual Scanned scan(const Scan& scan) const = 0;

    // Every interval that overlaps the range, not cut to it, and each host's and source's latest one before it.
    // If a host and source has neither, its first one after: one that is silent must still be known.
    virtual std::vector<Coverage> coverage(TimeRange range) const = 0;

    // Those that overlap the range, by id.
    virtual std::vector<Record> records(std::string_view collection, TimeRange range) const = 0;

    // In the order of their starts.
    virtual std::vector<Summary> summaries(const SummaryScan& scan) const = 0;

    // Null unless this is the part of a history that one reader may see.
    virtual const Limit* limit() const { return nullptr; }
};

// A frame with its place among those of its origin. Numbers rise, from 1.
struct NumberedFrame {
    std::uint64_t number = 0;
    Frame frame;
};

struct Origin {
    std::string host;
    std::string run;  // In a batch of format 1, the id of the agent's store.

    auto operator<=>(const Origin&) const = default;
};

class Store : public History {
public:
    // Returns once the frames are stored. One whose number this origin has sent before changes nothing.
    virtual void append(const Origin& origin, std::span<const NumberedFrame> frames) = 0;

    virtual void put(std::span<const Record> records) = 0;

    // Each replaces, at once and as a whole, the one with its series, unit and start.
    virtual void put_summaries(std::span<const Summary> summaries) = 0;
};

}  // namespace inquest
