#include "daemon/push/packing.h"

#include <algorithm>

namespace inquest {
namespace {

// A hub stores this much in some tens of milliseconds, during which live data waits.
constexpr std::size_t kBatchRows = 20'000;
constexpr std::size_t kBatchPieces = 300;

class Packer {
public:
    Packer(const RunLog& log, const Cursor& cursor, Seconds resolution)
        : log_(log), cursor_(cursor), resolution_(resolution) {}

    TimeRange window_of(const Piece& entry) const {
        const Seconds span = std::max(entry.frame.span, resolution_);
        const Seconds start = round_down(entry.frame.start, span);
        return {start, start + span};
    }

    // A window that has been begun is never cut short for size.
    bool has_room_for(const Piece& entry) const {
        const auto window = window_of(entry);
        return (rows_ < kBatchRows && pieces_.size() < kBatchPieces) || completed_.contains(RangeSet(window)) ||
               pieces_.contains({window.since, window.length()});
    }

    void add(const RunLog::Entry& entry) {
        const auto window = window_of(entry.piece);
        if (completed_.contains(RangeSet(window))) {
            return;
        }
        if (entry.piece.is_complete || cursor_.doubt.overlaps(window)) {
            add_complete(window);
        } else if (auto frame = log_.frame_of(entry)) {
            Piece& piece = piece_for(window);
            rows_ -= piece.frame.row_count();
            piece.merge({entry.piece.numbers, std::move(*frame)});
            rows_ += piece.frame.row_count();
        }
    }

    bool empty() const { return pieces_.empty(); }

    std::vector<Piece> take() {
        std::vector<Piece> pieces;
        for (auto& [interval, piece] : pieces_) {
            piece.frame.cap();
            pieces.push_back(std::move(piece));
        }
        std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.numbers.ranges().front().since; });
        return pieces;
    }

private:
    Piece& piece_for(TimeRange interval) {
        const std::pair key(interval.since, interval.length());
        return pieces_.try_emplace(key, Piece{{}, {key.first, key.second}}).first->second;
    }

    // The interval grows until both sides can give their sum for it.
    void add_complete(TimeRange interval) {
        std::vector<RunLog::Entry> entries;
        for (TimeRange narrower; interval != narrower;) {
            narrower = interval = cursor_.touches(interval) ? cursor_.comparable(interval) : interval;
            entries = log_.overlapping(interval);
            for (const auto& entry : entries) {
                interval = entry.piece.frame.span > interval.length() ? entry.piece.interval() : interval;
            }
        }
        std::erase_if(pieces_, [&](const auto& other) { return other.second.interval().overlaps(interval); });
        Piece& piece = piece_for(interval);
        piece.is_complete = true;
        piece.frame.merge(log_.rows_in(interval));
        for (const auto& entry : entries) {
            piece.merge(entry.piece);
        }
        completed_.add(interval);
        rows_ += piece.frame.row_count();
    }

    const RunLog& log_;
    const Cursor& cursor_;
    Seconds resolution_;
    std::map<std::pair<Seconds, Seconds>, Piece> pieces_;  // By start and span.
    RangeSet completed_;
    std::size_t rows_ = 0;
};

}  // namespace

Packed pack(const RunLog& log, const Cursor& cursor, std::int64_t resume, Seconds resolution,
            std::optional<Seconds> open_at) {
    Packer packer(log, cursor, resolution);
    Packed packed{.resume = resume};
    log.visit_from(resume, [&](const RunLog::Entry& entry) {
        if (packer.empty()) {
            packed.resume = entry.piece.numbers.last();
        }
        if (!cursor.lacks(entry.piece.numbers, entry.piece.interval())) {
            return true;
        }
        if (open_at && !entry.piece.is_complete && packer.window_of(entry.piece).contains(*open_at)) {
            return false;
        }
        packed.is_full = !packer.has_room_for(entry.piece);
        if (!packed.is_full) {
            packer.add(entry);
        }
        return !packed.is_full;
    });
    packed.pieces = packer.take();
    return packed;
}

}  // namespace inquest
