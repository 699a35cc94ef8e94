#pragma once

#include <vector>

#include "base/bytes.h"
#include "base/clock.h"

namespace inquest {

// A set of seconds or of serial numbers, none of them negative.
class RangeSet {
public:
    RangeSet() = default;
    explicit RangeSet(TimeRange range) { add(range); }

    void add(TimeRange range);
    void add(const RangeSet& other);
    void remove(TimeRange range);
    void remove(const RangeSet& other);

    bool empty() const { return ranges_.empty(); }
    std::int64_t size() const;
    bool overlaps(TimeRange range) const;
    bool overlaps(const RangeSet& other) const;
    bool contains(const RangeSet& other) const;

    // The highest member, or 0.
    std::int64_t last() const { return empty() ? 0 : ranges_.back().until - 1; }

    // In rising order. No two touch.
    const std::vector<TimeRange>& ranges() const { return ranges_; }

    std::string encode() const;

    // Damage is bad input.
    static RangeSet decode(std::string_view bytes);

    bool operator==(const RangeSet&) const = default;

private:
    std::vector<TimeRange> ranges_;
};

}  // namespace inquest
