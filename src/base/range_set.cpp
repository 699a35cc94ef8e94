#include "base/range_set.h"

#include <algorithm>

namespace inquest {
namespace {

constexpr std::uint64_t kLargestMember = std::uint64_t{1} << 60;

}  // namespace

void RangeSet::add(TimeRange range) {
    if (range.length() <= 0) {
        return;
    }
    const auto first = std::ranges::lower_bound(ranges_, range.since, {}, &TimeRange::until);
    const auto end = std::ranges::upper_bound(ranges_, range.until, {}, &TimeRange::since);
    if (first != end) {
        range = {std::min(range.since, first->since), std::max(range.until, std::prev(end)->until)};
    }
    ranges_.insert(ranges_.erase(first, end), range);
}

void RangeSet::add(const RangeSet& other) {
    for (const auto range : other.ranges_) {
        add(range);
    }
}

void RangeSet::remove(TimeRange range) {
    if (!overlaps(range)) {
        return;
    }
    const auto first = std::ranges::upper_bound(ranges_, range.since, {}, &TimeRange::until);
    const auto end = std::ranges::lower_bound(ranges_, range.until, {}, &TimeRange::since);
    const TimeRange whole{first->since, std::prev(end)->until};
    ranges_.erase(first, end);
    add({whole.since, range.since});
    add({range.until, whole.until});
}

void RangeSet::remove(const RangeSet& other) {
    for (const auto range : other.ranges_) {
        remove(range);
    }
}

std::int64_t RangeSet::size() const {
    std::int64_t sum = 0;
    for (const auto range : ranges_) {
        sum += range.length();
    }
    return sum;
}

bool RangeSet::overlaps(TimeRange range) const {
    const auto first = std::ranges::upper_bound(ranges_, range.since, {}, &TimeRange::until);
    return range.length() > 0 && first != ranges_.end() && first->since < range.until;
}

bool RangeSet::overlaps(const RangeSet& other) const {
    return std::ranges::any_of(other.ranges_, [this](TimeRange range) { return overlaps(range); });
}

bool RangeSet::contains(const RangeSet& other) const {
    return std::ranges::all_of(other.ranges_, [this](TimeRange range) {
        const auto found = std::ranges::lower_bound(ranges_, range.until, {}, &TimeRange::until);
        return found != ranges_.end() && found->since <= range.since;
    });
}

std::string RangeSet::encode() const {
    std::string out;
    std::int64_t reached = 0;
    for (const auto range : ranges_) {
        put_number(out, range.since - reached);
        put_number(out, range.length());
        reached = range.until;
    }
    return out;
}

RangeSet RangeSet::decode(std::string_view bytes) {
    ByteReader in(bytes);
    std::uint64_t reached = 0;
    const auto next_bound = [&] {
        const auto step = in.number();
        if (step > kLargestMember - reached) {
            throw bad_input("a range is out of bounds");
        }
        return static_cast<std::int64_t>(reached += step);
    };
    RangeSet set;
    while (in.left() > 0) {
        set.add(TimeRange{next_bound(), next_bound()});
    }
    return set;
}

}  // namespace inquest
