#include "core/delivery.h"

#include <algorithm>

#include "core/health_data.h"
#include "core/remainder.h"

namespace inquest {
namespace {

constexpr std::uint64_t kCursorFormat = 1;

// A remainder may have the number of a frame that is stored for the same time, and must not replace it.
constexpr std::uint64_t kRemainderBit = std::uint64_t{1} << 62;

constexpr std::string_view kUncertainOverlap =
    "part of this time reached the hub earlier, and could not be matched with the rest: counts may be missing";

NumberedFrame remainder_of(Piece piece, std::int64_t number, const StoredPart& stored) {
    const bool is_exact = subtract(piece.frame, stored.frame) && !stored.has_other_runs;
    if (!is_exact) {
        for (const auto& covered : std::vector(piece.frame.coverage)) {
            piece.frame.cover({covered.source, piece.interval(), std::string(kUncertainOverlap)});
        }
    }
    // Coverage alone must not make the store's seconds look coarser than they are.
    if (piece.frame.row_count() == 0) {
        piece.frame.span = 1;
    }
    return {number | kRemainderBit, std::move(piece.frame)};
}

// A coarse frame's rows are stored at its start. Coverage there makes a query for that second widen to the frame.
void vouch_for_start(Frame& frame) {
    const auto has_start = [&](const Coverage& covered) { return covered.range.contains(frame.start); };
    if (frame.span > 1 && std::ranges::none_of(frame.coverage, has_start)) {
        frame.cover({std::string(losses::kHubSource), {frame.start, frame.start + 1}});
    }
}

}  // namespace

void Piece::merge(const Piece& other) {
    numbers.add(other.numbers);
    frame.merge(other.frame);
    std::ranges::for_each(frame.data, cap_loosely);
}

TimeRange Cursor::comparable(TimeRange interval) const {
    const Seconds unit = interval.since < horizons.minutes ? kHour : interval.since < horizons.seconds ? kMinute : 1;
    return {round_down(interval.since, unit), round_up(interval.until, unit)};
}

void Cursor::raise_horizons(Horizons least) {
    horizons = {std::max(horizons.seconds, round_up(least.seconds, kMinute)),
                std::max(horizons.minutes, round_up(least.minutes, kHour))};
}

std::string Cursor::encode() const {
    std::string out;
    put_number(out, kCursorFormat);
    put_text(out, host);
    for (const auto* set : {&numbers, &times, &doubt}) {
        put_text(out, set->encode());
    }
    for (const auto number : {horizons.seconds, horizons.minutes, last_live}) {
        put_number(out, number);
    }
    return out;
}

Cursor Cursor::decode(std::string_view bytes) {
    ByteReader in(bytes);
    if (in.number() != kCursorFormat) {
        throw bad_input("a cursor is from a later release", "use that release, or a later one");
    }
    const auto set = [&] { return RangeSet::decode(in.text()); };
    const auto number = [&] { return static_cast<std::int64_t>(std::min<std::uint64_t>(in.number(), INT64_MAX / 2)); };
    return {std::string(in.text()), set(), set(), set(), {number(), number()}, number()};
}

std::string Cursor::record_id(const Origin& origin) {
    return origin.host + "\n" + origin.run;
}

// It lasts as long as the rows that it speaks of. Of two hubs' words on it, the one that knows of more wins.
Record Cursor::record(const Origin& origin) const {
    const Seconds until = round_up(std::max(times.last(), doubt.last()) + 1, kDay);
    return {std::string(kCursorRecords), record_id(origin), {0, until}, std::uint64_t(numbers.size()), encode()};
}

Cursor Cursor::of_coverage(const std::string& host, const std::vector<Coverage>& coverage) {
    Cursor cursor{host};
    for (const auto& covered : coverage) {
        if (covered.host == host) {
            cursor.numbers.add(covered.problem.empty() ? covered.range : TimeRange{});
            cursor.times.add(covered.range);
            cursor.raise_horizons({covered.resolution > 1 ? covered.range.until : 0,
                                   covered.resolution > kMinute ? covered.range.until : 0});
        }
    }
    // Services and switches report a second some time after it has ended.
    cursor.numbers.remove({cursor.numbers.last() - kMinute, kAllTime.until});
    return cursor;
}

Delivered admit(Cursor& cursor, Delivery delivery, const std::function<StoredPart(const Frame&)>& stored_part) {
    if (delivery.is_live && cursor.last_live > delivery.offered) {
        return {cursor, true};
    }
    const Cursor before = cursor;
    Delivered delivered;
    RangeSet taken;
    for (auto& piece : delivery.pieces) {
        const auto interval = piece.interval();
        const auto numbers = piece.numbers;
        if (delivery.is_live) {
            cursor.last_live = std::max(cursor.last_live, numbers.last());
        }
        // `stored_part` does not see the pieces before this one.
        if (!cursor.lacks(numbers, interval) || (piece.is_complete && taken.overlaps(interval))) {
            continue;
        }
        if (piece.is_complete ? !cursor.touches(interval)
                              : !cursor.numbers.overlaps(numbers) && !cursor.doubt.overlaps(interval)) {
            delivered.frames.push_back({static_cast<std::uint64_t>(numbers.last()), std::move(piece.frame)});
        } else if (piece.is_complete && before.comparable(interval) == interval) {
            const auto stored = stored_part(piece.frame);
            delivered.frames.push_back(remainder_of(std::move(piece), numbers.last(), stored));
        } else {
            continue;
        }
        taken.add(interval);
        cursor.numbers.add(numbers);
        cursor.times.add(interval);
        cursor.doubt.remove(interval);
        vouch_for_start(delivered.frames.back().frame);
        const Seconds span = delivered.frames.back().frame.span;
        cursor.raise_horizons({span > 1 ? interval.until : 0, span > kMinute ? interval.until : 0});
    }
    delivered.cursor = cursor;
    return delivered;
}

}  // namespace inquest
