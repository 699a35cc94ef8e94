#include "store/sqlite/cursors.h"

#include <algorithm>

#include "store/sqlite/blocks.h"
#include "store/sqlite/coverage.h"
#include "store/sqlite/records.h"
#include "store/sqlite/schema.h"

namespace inquest {
namespace {

// The cursor with which a run begins that the store does not know. It is absent until there is damage.
const Origin& unknown_run() {
    static const Origin origin;
    return origin;
}

std::optional<Cursor> read_cursor(Database& database, const Origin& origin) {
    const auto record = read_record(database, kCursorRecords, Cursor::record_id(origin));
    try {
        return record ? std::optional(Cursor::decode(record->body)) : std::nullopt;
    } catch (const Error& error) {
        throw DamagedStore(database.path() + ": " + error.what());
    }
}

// A lost second may live on in its minute, and a lost minute in its hour. Only the hour's total tells what is missing.
void add_doubt(Cursor& cursor, const RangeSet& times) {
    cursor.doubt.add(times);
    cursor.raise_horizons({0, times.empty() ? 0 : times.last() + 1});
}

Cursor first_cursor(Database& database, const Delivery& delivery) {
    auto cursor = delivery.origin.run == kFormat1Run
                      ? Cursor::of_coverage(delivery.host, read_coverage(database, kAllTime))
                      : Cursor{delivery.host};
    if (const auto unknown = read_cursor(database, unknown_run())) {
        add_doubt(cursor, unknown->doubt);
    }
    if (read_fact(database, kDamagedUntilFact) > 0) {
        cursor.numbers = {};
    }
    return cursor;
}

RangeSet hours_of(const RangeSet& times, Seconds now) {
    RangeSet hours;
    for (const auto range : times.ranges()) {
        // What is counted after the damage is not in doubt.
        hours.add({round_down(range.since, kHour), std::max(range.until, std::min(round_up(range.until, kHour), now))});
    }
    return hours;
}

void doubt_unknown_runs(Database& database, const RangeSet& hours) {
    Cursor unknown;
    add_doubt(unknown, hours);
    write_record(database, unknown.record(unknown_run()));
}

}  // namespace

Delivered store_delivery(Database& database, const Catalog& catalog, Delivery delivery) {
    const Origin origin = delivery.origin;
    const auto stored = read_cursor(database, origin);
    auto cursor = stored ? *stored : first_cursor(database, delivery);
    cursor.raise_horizons(read_horizons(database));
    cursor.raise_horizons(read_horizons(database, kDeletedFact));
    const bool has_pieces = !delivery.pieces.empty();
    const auto owner = BlockOwner::of(cursor.host, origin);
    auto delivered = admit(cursor, std::move(delivery), [&](const Frame& frame) {
        return StoredPart{sum_blocks(database, catalog, owner, {frame.start, frame.start + frame.span})};
    });
    const Seconds repairable_until = read_fact(database, kRepairableUntilFact);
    for (const auto& [number, frame] : delivered.frames) {
        insert_frame(database, owner, frame);
        if (frame.start < repairable_until && frame.row_count() > 0) {
            for (const auto& interval : frame.coverage) {
                if (interval.problem.empty()) {
                    extend_coverage(database, owner.host, {std::string(kRepairedSource), interval.range}, 1);
                }
            }
        }
    }
    // The coverage that a cursor of format 1 is made from will soon hold later runs' too.
    if (has_pieces || (!stored && origin.run == kFormat1Run)) {
        write_record(database, cursor.record(origin));
    }
    return delivered;
}

void doubt_cursors(Database& database, const RangeSet& lost, Seconds now) {
    if (lost.empty()) {
        return;
    }
    const auto hours = hours_of(lost, now);
    if (!read_record(database, kCursorRecords, Cursor::record_id(unknown_run()))) {
        doubt_unknown_runs(database, hours);
    }
    for (auto record : read_records(database, kCursorRecords, kAllTime)) {
        try {
            auto cursor = Cursor::decode(record.body);
            add_doubt(cursor, hours);
            record.body = cursor.encode();
        } catch (const Error&) {
            forget_cursors(database, now);
            return;
        }
        write_record(database, record);
    }
}

void forget_cursors(Database& database, Seconds now) {
    database.run("DELETE FROM records WHERE collection = ?", kCursorRecords);
    RangeSet left;
    for (auto block = database.query("SELECT DISTINCT start FROM blocks WHERE start >= 0"); block.next();) {
        left.add(hours_of(RangeSet({block.number(0), block.number(0) + 1}), now));
    }
    doubt_unknown_runs(database, left);
}

}  // namespace inquest
